"""Optional libraries that some recipes need."""

from importlib.util import find_spec

from canthus.errors import InvalidInputError


def require_torch(what: str) -> None:
    if find_spec("torch") is None:
        raise InvalidInputError(f"{what} is trained with PyTorch: install Canthus's `torch` extra.")
