"""Settles the race between cancelling a job and publishing its version."""

from typing import Literal

from canthus.store.bucket import Bucket, Home


def claim(home: Home, job_id: str, verdict: Literal["publish", "cancel"]) -> bool:
    """Return whether `verdict` is the job's. The first one claimed holds for good."""
    bucket = Bucket(home, "jobs/verdicts")
    # Cancelling writes no bytes, so that it needs no room on the disk.
    mark = b"publish" if verdict == "publish" else b""
    return bucket.create(job_id, mark) or bucket.read(job_id) == mark
