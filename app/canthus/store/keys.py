"""The admin key that servers generate, and share through the store, when none is set."""

import secrets
from pathlib import Path

from canthus.store.bucket import Bucket, Home, storage_errors

_FOLDER, _FILE = "keys", "admin"


def generated_key(home: Home) -> str:
    """Return it, making it if there is none. Of servers that race, all get the same."""
    bucket = Bucket(home, _FOLDER)
    try:
        return bucket.read(_FILE).decode().strip()
    except FileNotFoundError:
        if isinstance(bucket.place, Path):
            with storage_errors("written"):
                bucket.place.mkdir(mode=0o700, parents=True, exist_ok=True)
        bucket.create(_FILE, f"{secrets.token_urlsafe(32)}\n".encode())
        return bucket.read(_FILE).decode().strip()
