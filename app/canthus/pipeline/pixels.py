"""Reduces decoded pixels of any depth and any channels to 8-bit grey or RGB."""

import numpy as np
from PIL import Image

from canthus.arrays import Array, Grey
from canthus.errors import InvalidInputError
from canthus.kernels.colour import luma

_UINT8 = np.dtype(np.uint8)


def array_to_grey(array: Array) -> Grey:
    """Take (H, W) grey, or (H, W, C) with C of 1 (grey), 2 (and alpha), 3 (RGB) or 4 (RGBA)."""
    if array.ndim == 2 and array.dtype == _UINT8 and array.size:
        # Numba compiles anew for a read-only or strided array, so those are copied.
        is_plain = type(array) is np.ndarray and array.flags.carray
        return array if is_plain else np.array(array, order="C")
    if not (array.size and (array.ndim == 2 or (array.ndim == 3 and array.shape[2] <= 4))):
        raise InvalidInputError(
            "An image array must be (height, width) grey, or (height, width, 3 or 4) RGB or RGBA, "
            f"and not empty; this one's shape is {array.shape}."
        )
    if array.ndim == 2:
        return array_to_grey(_to_bytes(array))
    if array.shape[2] == 1:
        return array_to_grey(array[..., 0])
    if array.shape[2] == 3:
        return luma(np.require(_to_bytes(array), requirements=("C", "W", "E")))
    return picture_to_grey(_picture_of(array))


def array_to_colour(array: Array) -> Image.Image:
    """Take what `array_to_grey` does, and return an RGB picture of its own."""
    if array.ndim == 3 and array.size and array.shape[2] in (3, 4):
        return picture_to_colour(_picture_of(array))
    return Image.fromarray(array_to_grey(array)).convert("RGB")


def picture_to_colour(picture: Image.Image) -> Image.Image:
    """Return an RGB picture, which may be the same one. What is transparent turns white."""
    if picture.mode.startswith(("I", "F", "LAB")):
        return array_to_colour(picture_to_grey(picture))
    return _on_white(picture, "RGB")


def _picture_of(array: Array) -> Image.Image:
    if array.shape[2] != 3 and array.dtype != _UINT8:
        # Alpha fills the type's range even where the colours use only 12 bits of it.
        array = np.dstack([_to_bytes(array[..., :-1]), _to_bytes(array[..., -1])])
    return Image.fromarray(_to_bytes(array))


def picture_to_grey(picture: Image.Image) -> Grey:
    """Take a Pillow image of any mode. What is transparent turns white, as on a page."""
    if picture.mode.startswith(("I", "F")):  # Pillow's `convert` would clip these to white.
        return array_to_grey(np.asarray(picture))
    if picture.mode == "LAB":
        return array_to_grey(np.asarray(picture.getchannel("L")))
    return array_to_grey(np.asarray(_on_white(picture, "L")))


def _on_white(picture: Image.Image, mode: str) -> Image.Image:
    if picture.has_transparency_data:
        with_alpha = picture if picture.mode in ("LA", "RGBA") else picture.convert("RGBA")
        picture, alpha = with_alpha.convert(mode), with_alpha.getchannel("A")
        # An alpha channel of zeros is padding that its writer never filled.
        if alpha.getbbox():
            picture = Image.composite(picture, Image.new(mode, picture.size, "white"), alpha)
    return picture if picture.mode == mode else picture.convert(mode)


def _to_bytes(samples: Array) -> Grey:
    """Scale by the range in use, since 12-bit data would be black on a 16-bit scale."""
    if samples.dtype == _UINT8:
        return samples
    if samples.dtype.kind not in "buif":
        raise InvalidInputError(f"An image array must hold real numbers, not {samples.dtype}.")
    low, high = float(samples.min()), float(samples.max())
    if not np.isfinite(high - low):
        raise InvalidInputError("The image holds values that are not finite.")
    scaled: Array
    if low < 0:
        scaled = np.rint((samples.astype(np.float64) - low) * (255 / (high - low or 1)))
    elif samples.dtype.kind in "ui":
        scaled = samples >> max(int(high).bit_length() - 8, 0)
    else:
        # Resampling can push a 0..1 image a little over 1.
        white = max(high, 1 if high < 2 else 255)
        scaled = np.rint(samples * (255 / white))
    return scaled.astype(np.uint8)
