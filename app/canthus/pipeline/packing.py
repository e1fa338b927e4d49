"""Turns a pipeline into plain JSON and named arrays, and back. No code is loaded from a file."""

import hashlib
import json
from collections.abc import Callable, Mapping
from dataclasses import fields
from typing import Any, TypeVar

import numpy as np

from canthus.arrays import Array
from canthus.errors import DamagedModelError

_Class = TypeVar("_Class", bound=type)
# No sum of products of weights under this can overflow.
_LARGEST = 1e12
_CLASS_OF_KIND: dict[str, type] = {}
_KIND_OF_CLASS: dict[type, str] = {}


def stored(kind: str) -> Callable[[_Class], _Class]:
    """Let a dataclass into model files. `kind` and its fields' names are part of the format."""

    def register(cls: _Class) -> _Class:
        _CLASS_OF_KIND[kind] = cls
        _KIND_OF_CLASS[cls] = kind
        return cls

    return register


def require(condition: object, what: str) -> None:
    """Guard a stored class's constructor, since the kernels trust every shape and index."""
    if not condition:
        raise DamagedModelError(f"The model is inconsistent: {what}.")


def require_whole(number: object, least: int, most: int, what: str) -> None:
    """Demand a whole number in a range."""
    require(type(number) is int and least <= number <= most, f"{what} must be {least} to {most}")


def require_real(number: object, least: float, most: float, what: str) -> None:
    """Demand a float in a range."""
    require(
        isinstance(number, float) and least <= number <= most, f"{what} must be {least} to {most}"
    )


def require_indices(array: Any, count: int, what: str, least: int = 0) -> None:
    """Demand a list of indices of `count` things."""
    require_array(array, np.int64, (None,), what)
    require(((array >= least) & (array < count)).all(), f"{what} must index {count} points")


def require_array(array: object, dtype: type, shape: tuple[int | None, ...], what: str) -> None:
    """Demand a finite, contiguous array of this type and shape; None stands for any length."""
    require(
        isinstance(array, np.ndarray)
        and array.dtype == dtype
        and array.ndim == len(shape)
        and all(want in (None, have) for want, have in zip(shape, array.shape, strict=True))
        and array.flags.c_contiguous
        and (array.dtype == np.int8 or (np.abs(array) < _LARGEST).all()),
        f"{what} must be a finite {np.dtype(dtype).name} array of shape {shape}",
    )


def pack(root: object) -> tuple[Any, dict[str, Array]]:
    """Return a JSON-ready description of `root` and the contiguous arrays that it names."""
    arrays: dict[str, Array] = {}

    def describe(value: Any, path: str) -> Any:
        if isinstance(value, np.ndarray):
            if value.dtype == np.complex128:
                arrays[path] = np.stack((value.real, value.imag), axis=-1)
                return {"points": path}
            arrays[path] = np.ascontiguousarray(value)
            return {"array": path}
        if isinstance(value, tuple):
            return [describe(item, f"{path}.{index}") for index, item in enumerate(value)]
        if type(value) in _KIND_OF_CLASS:
            return {"kind": _KIND_OF_CLASS[type(value)]} | {
                field.name: describe(getattr(value, field.name), f"{path}.{field.name}")
                for field in fields(value)
                if field.init
            }
        return value.item() if isinstance(value, np.generic) else value

    return describe(root, "model"), arrays


def unpack(description: Any, arrays: dict[str, Array]) -> Any:
    """Rebuild what `pack` described. Raises DamagedModelError if the two do not fit."""
    # Each array serves once, or a small file could ask for any number of copies.
    arrays = dict(arrays)

    def build(value: Any) -> Any:
        if isinstance(value, list):
            return tuple(build(item) for item in value)
        if not isinstance(value, dict):
            return value
        if "array" in value:
            # A copy is writable and aligned, so the kernels compile for one array type only.
            return np.array(arrays.pop(value["array"]))
        if "kind" not in value:
            # Arithmetic would turn -0.0 into 0.0, and so change the checksum.
            pairs = np.array(arrays.pop(value["points"]), np.float64)
            return pairs.view(np.complex128).reshape(pairs.shape[:-1])
        members = {name: build(item) for name, item in value.items() if name != "kind"}
        return _CLASS_OF_KIND[value["kind"]](**members)

    try:
        return build(description)
    except (
        LookupError,
        TypeError,
        ValueError,
        AttributeError,
        ArithmeticError,
        AssertionError,
        RecursionError,
    ) as error:
        raise DamagedModelError(f"The model is inconsistent: {error!r}.") from error


def checksum(root: object) -> str:
    """Return the SHA-256 of everything that `pack` would store."""
    description, arrays = pack(root)
    return packed_checksum(json.dumps(description), arrays)


def packed_checksum(description: str, arrays: Mapping[str, Array]) -> str:
    """Covers all that shapes the answers and nothing else, so it survives export and import."""
    digest = hashlib.sha256(description.encode())
    for path, array in sorted(arrays.items()):
        digest.update(f"{path} {array.dtype.name} {array.shape}".encode())
        digest.update(array.tobytes())
    return digest.hexdigest()
