"""The model store. Any number of threads and processes may share one."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from canthus.errors import ConflictError, DamagedModelError, NotFoundError
from canthus.pipeline.model import Model
from canthus.pipeline.pipeline import Pipeline
from canthus.store import layout, modelfile
from canthus.store.bucket import Bucket, Home
from canthus.store.bundled import bundled_folder
from canthus.store.modelfile import Card
from canthus.store.names import (
    BUNDLED_NAMES,
    check_name,
    check_user_name,
    is_name,
    parse_reference,
)


@dataclass(frozen=True)
class ModelSummary:
    name: str
    current: int
    bundled: bool
    versions: list[Card]
    """Oldest first."""
    damaged: dict[int, str]
    """The cause, for each version whose card cannot be read."""


class ModelStore:
    """The models in a data folder or on S3, together with the bundled ones. Reading writes nothing.

    A `reference` is `name` for the current version, or `name@3`.
    """

    def __init__(self, home: Home, bundled: Path | None = None) -> None:
        self._own = Bucket(home, "models")
        self._shipped = Bucket(bundled or bundled_folder())

    def names(self) -> list[str]:
        folders = filter(is_name, {*self._own.folders(), *BUNDLED_NAMES})
        return sorted(name for name in folders if self.versions(name))

    def versions(self, name: str) -> list[int]:
        """Oldest first; empty if there is no such model."""
        check_name(name)
        return sorted(layout.list_model(self._own, name).versions | self._shipped_versions(name))

    def resolve(self, reference: str) -> tuple[str, int]:
        """Return the name and the version, or raise NotFoundError."""
        name, version = parse_reference(reference)
        versions = self.versions(name)
        if not versions:
            known = ", ".join(self.names()) or "none"
            raise NotFoundError(f"There is no model named {name}. The models are: {known}.")
        if version is None:
            return name, self._current(name, versions)
        if version not in versions:
            known = ", ".join(map(str, versions))
            raise NotFoundError(f"The model {name} has no version {version}. It has: {known}.")
        return name, version

    def pin(self, reference: str) -> str:
        """Return `name@3` for the version that `reference` stands for now."""
        name, version = self.resolve(reference)
        return f"{name}@{version}"

    def load(self, reference: str) -> Model:
        name, version = self.resolve(reference)
        pipeline, _ = modelfile.decode(self._file(name, version), _label(name, version))
        return Model(name, version, pipeline)

    def card(self, reference: str) -> Card:
        name, version = self.resolve(reference)
        return _card(self._holder(name, version), name, version)

    def summary(self, reference: str) -> ModelSummary:
        """Describe a model with all of its versions, or with the one that `reference` pins."""
        name, pinned = parse_reference(reference)
        _, current = self.resolve(name)
        cards, damaged = [], {}
        for version in self.versions(name) if pinned is None else [pinned]:
            try:
                cards.append(self.card(f"{name}@{version}"))
            except DamagedModelError as error:
                damaged[version] = str(error)
        return ModelSummary(name, current, name in BUNDLED_NAMES, cards, damaged)

    def publish(
        self, name: str, pipeline: Pipeline, facts: Mapping[str, Any], key: str | None = None
    ) -> int:
        """Add a version and return its number. Calls with one `key` add one version in all."""
        check_user_name(name)
        facts = {**facts, "key": key}
        while True:
            listing = layout.list_model(self._own, name)
            if key is not None and (earlier := self._published_with(key, name, listing)):
                return earlier
            # A rival that published since the listing took this very number, so we lose to it.
            version = listing.next_version
            path = layout.version_path(name, version)
            if self._own.create(path, modelfile.encode(name, version, pipeline, facts)):
                if version not in layout.list_model(self._own, name).deleted:
                    return version
                self._own.delete(path)  # The rival's version came and went meanwhile.

    def published_with(self, name: str, key: str) -> int | None:
        """Return the version that `key` published, if it has, even one deleted since."""
        return self._published_with(key, name, layout.list_model(self._own, name))

    def promote(self, name: str, version: int) -> None:
        """Make a version current, whether it is newer or older than the current one."""
        check_name(name)
        self.load(f"{name}@{version}")  # A damaged version must not take the traffic.
        while True:
            number = layout.list_model(self._own, name).promotions + 1
            if self._own.create(layout.promotion_path(name, number), b"%d\n" % version):
                return

    def delete(self, reference: str) -> None:
        """Delete the version that `reference` pins, or else every version of the model."""
        name, pinned = parse_reference(reference)
        check_user_name(name)
        self.resolve(reference)
        versions = self.versions(name)
        if pinned and len(versions) > 1 and pinned == self._current(name, versions):
            raise ConflictError(f"{reference} is the current version. Promote another one first.")
        for version in [pinned] if pinned else versions:
            self._own.create(layout.tombstone_path(name, version, self._key(name, version)), b"")
            self._own.delete(layout.version_path(name, version))

    def export_file(self, reference: str) -> bytes:
        """Return a version as one file, checked, that holds all it needs."""
        name, version = self.resolve(reference)
        data = self._file(name, version)
        modelfile.decode(data, _label(name, version))
        return data

    def import_file(self, data: bytes, name: str | None = None) -> Card:
        """Publish an exported file as the next version of `name`, or of the name on its card."""
        pipeline, card = modelfile.decode(data, "The model file")
        name = card["name"] if name is None else name
        origin = {field: card[field] for field in ("name", "version", "created")}
        version = self.publish(name, pipeline, card | {"imported_from": origin})
        return self.card(f"{name}@{version}")

    def copy_bundled(self) -> None:
        """Keep a copy of each bundled version, so that no upgrade changes what it answers."""
        for name in BUNDLED_NAMES:
            for version in self._shipped_versions(name):
                if self._holder(name, version) is self._shipped:
                    data = self.export_file(f"{name}@{version}")
                    self._own.create(layout.version_path(name, version), data)

    def _shipped_versions(self, name: str) -> set[int]:
        return layout.list_model(self._shipped, name).versions if name in BUNDLED_NAMES else set()

    def _current(self, name: str, versions: list[int]) -> int:
        if promotions := layout.list_model(self._own, name).promotions:
            promoted = self._own.read(layout.promotion_path(name, promotions)).strip()
            if not promoted.isdigit():
                raise DamagedModelError(f"The last promotion of {name} is damaged. Promote again.")
            if int(promoted) in versions:
                return int(promoted)
        return versions[-1] if name in BUNDLED_NAMES else versions[0]

    def _holder(self, name: str, version: int) -> Bucket:
        """The bucket to read a version from. Where both have it, they must agree."""
        if version not in self._shipped_versions(name):
            return self._own
        if version not in layout.list_model(self._own, name).versions:
            return self._shipped
        own, shipped = (_card(bucket, name, version) for bucket in (self._own, self._shipped))
        if own["checksum"] != shipped["checksum"]:
            raise ConflictError(
                f"The data folder's {name}@{version} has another checksum than the one bundled "
                f"with this release. Use a fresh data folder, or remove {self._own.place}/{name}."
            )
        return self._own

    def _file(self, name: str, version: int) -> bytes:
        return _read(self._holder(name, version), name, version)

    def _key(self, name: str, version: int) -> str | None:
        try:
            return _card(self._own, name, version).get("key")
        except (DamagedModelError, NotFoundError):
            return None

    def _published_with(self, key: str, name: str, listing: layout.Listing) -> int | None:
        for version in sorted(listing.versions, reverse=True):
            if self._key(name, version) == key:
                return version
        # Listed anew, since a version may have been deleted while the cards were read.
        deleted = layout.list_model(self._own, name).deleted
        return next((v for v, tag in deleted.items() if tag == layout.key_tag(key)), None)


def _label(name: str, version: int) -> str:
    return f"The file of model {name}@{version}"


def _read(bucket: Bucket, name: str, version: int, limit: int | None = None) -> bytes:
    try:
        return bucket.read(layout.version_path(name, version), limit)
    except FileNotFoundError:
        raise NotFoundError(f"The model {name}@{version} has just been deleted.") from None


def _card(bucket: Bucket, name: str, version: int) -> Card:
    return modelfile.read_card(partial(_read, bucket, name, version), _label(name, version))
