"""How models and their versions are named."""

import re

from canthus.errors import ConflictError, InvalidInputError

DEFAULT_MODEL = "face68"
BUNDLED_NAMES = ("face68", "face7")

_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]{0,63}")
_VERSION = re.compile(r"[0-9]{1,9}")


def is_name(text: str) -> bool:
    return _NAME.fullmatch(text) is not None


def check_name(name: str) -> None:
    if not is_name(name):
        raise InvalidInputError(
            f"{name[:80]!r} is not a model's name: use up to 64 letters, digits, dots, dashes "
            "and underscores, starting with a letter or a digit."
        )


def check_user_name(name: str) -> None:
    """Raise unless a job, an import or a deletion may change the model of this name."""
    check_name(name)
    if name.lower() in BUNDLED_NAMES:  # Some file systems do not tell Face7 from face7.
        raise ConflictError(
            f"{name} is a bundled model: it cannot be deleted, and your own need another name."
        )


def check_bundled_name(name: str) -> None:
    if name not in BUNDLED_NAMES:
        raise InvalidInputError(f"The bundled models are {', '.join(BUNDLED_NAMES)}, not {name}.")


def parse_reference(reference: str) -> tuple[str, int | None]:
    """Split `name` or `name@3` into the name and the version, if there is one."""
    name, at, version = reference.partition("@")
    check_name(name)
    if at and not _VERSION.fullmatch(version):
        raise InvalidInputError(
            f"{reference[:80]!r} does not name a model's version: write it as {name}@1."
        )
    return name, int(version) if at else None
