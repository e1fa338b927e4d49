"""Where a model's objects lie in a bucket, and what their names say.

    wings/3.safetensors     version 3; creating this object is what publishes it
    wings/2.TAG.deleted     version 2 is gone, and its number stays taken
    wings/5.promotion       the fifth promotion, holding the version that it made current

No object is ever changed, because only create-only writes are atomic both in a folder and on S3.
"""

import hashlib
import re
from dataclasses import dataclass

from canthus.store.bucket import Bucket

_FILE = re.compile(r"([0-9]+)\.(?:safetensors|promotion|([0-9a-f]+)\.deleted)")


@dataclass(frozen=True)
class Listing:
    """One model's objects at one moment."""

    files: set[int]
    deleted: dict[int, str]
    """Each deleted version's `key_tag`."""
    promotions: int

    @property
    def versions(self) -> set[int]:
        return self.files - self.deleted.keys()

    @property
    def next_version(self) -> int:
        return max(self.files | self.deleted.keys(), default=0) + 1


def list_model(bucket: Bucket, name: str) -> Listing:
    files, deleted, promotions = set(), {}, 0
    for match in filter(None, map(_FILE.fullmatch, bucket.files(name))):
        number = int(match[1])
        if match[0].endswith("safetensors"):
            files.add(number)
        elif match[0].endswith("deleted"):
            deleted[number] = match[2]
        else:
            promotions = max(promotions, number)
    return Listing(files, deleted, promotions)


def version_path(name: str, version: int) -> str:
    return f"{name}/{version}.safetensors"


def promotion_path(name: str, number: int) -> str:
    return f"{name}/{number}.promotion"


def tombstone_path(name: str, version: int, key: str | None) -> str:
    """The object is empty, so that it can be written on a full disk to make room."""
    return f"{name}/{version}.{key_tag(key)}.deleted"


def key_tag(key: str | None) -> str:
    """Stands for the key that published a version, so that a late retry cannot bring it back."""
    return hashlib.sha256(ascii(key).encode()).hexdigest()[:16]
