"""How large a dataset may be."""

from dataclasses import dataclass

from canthus.errors import TooLargeError


@dataclass(frozen=True)
class Limits:
    unpacked_bytes: int = 20 * 2**30
    files: int = 500_000
    file_bytes: int = 256 * 2**20
    """Of one image or annotation file, which is held in memory whole."""
    landmarks: int = 1_000
    objects_per_image: int = 5_000
    points: int = 50_000_000
    """Objects times landmarks."""

    def check_points(self, objects: int, landmarks: int) -> None:
        check_limit(landmarks, self.landmarks, "landmarks")
        check_limit(objects * landmarks, self.points, "points")


DEFAULT_LIMITS = Limits()


def check_limit(count: int, limit: int, what: str) -> None:
    if count > limit:
        raise TooLargeError(f"The dataset has {count:,} {what}; the limit is {limit:,}.")
