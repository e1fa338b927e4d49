"""Turns images as people have them into the one array type that the kernels take."""

import io
import os
import struct
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Literal

import numpy as np
from PIL import ExifTags, Image, ImageFile, UnidentifiedImageError

from canthus.arrays import Array, Grey
from canthus.errors import CanthusError, InvalidInputError, TooLargeError, UnreadableImageError
from canthus.pipeline.pixels import (
    array_to_colour,
    array_to_grey,
    picture_to_colour,
    picture_to_grey,
)

ImageSource = str | os.PathLike[str] | bytes | bytearray | memoryview | Array | Image.Image

DEFAULT_MAX_PIXELS = 80_000_000
IMAGE_SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".png", ".webp", ".avif", ".tif", ".tiff"}
    | {".bmp", ".gif", ".pgm", ".ppm", ".pbm", ".pnm", ".heic", ".heif"}
)

# Only these decoders see a caller's bytes. Pillow's JPEG covers MPO, and its PPM covers PGM.
_FORMATS = ("JPEG", "PNG", "BMP", "GIF", "PPM", "WEBP", "TIFF", "AVIF")
_HUGE_PIXELS, _HUGE_IMAGE = 16_000_000, threading.Lock()
_LONGEST_JPEG = 65_500
_HEIC_BRANDS = (b"ftypheic", b"ftypheix", b"ftyphevc", b"ftypheim", b"ftypheis")
_HEIF_BRANDS = (b"ftypmif1", b"ftypmsf1")
_TURN_OF_ORIENTATION = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}


def read_grey(source: ImageSource, max_pixels: int = DEFAULT_MAX_PIXELS) -> Grey:
    """Return the upright image as a writable, C-contiguous (height, width) uint8 array.

    An array that is already so comes back itself. `max_pixels` limits what is decoded from a file.
    """
    if isinstance(source, np.ndarray):
        return array_to_grey(source)
    if isinstance(source, Image.Image):
        with _refusing_damage():
            orientation = _orientation(source)
            return _turn(picture_to_grey(source), orientation)
    data = _bytes_of(source)
    with _refusing_damage():
        picture = _open_within(data, max_pixels)
        orientation = _orientation(picture)
        with _in_turn(picture):
            return _turn(_decode_grey(picture, data), orientation)


def read_colour(source: ImageSource, max_pixels: int = DEFAULT_MAX_PIXELS) -> Image.Image:
    """Return the upright image as an RGB picture of its own, to draw on or cut from."""
    if isinstance(source, np.ndarray):
        return array_to_colour(source)
    data = None if isinstance(source, Image.Image) else _bytes_of(source)
    with _refusing_damage():
        picture = (
            source if isinstance(source, Image.Image) else _open_within(data or b"", max_pixels)
        )
        turn = _TURN_OF_ORIENTATION.get(_orientation(picture))
        if data and isinstance(picture, ImageFile.ImageFile) and _has_deep_colour(picture):
            colour = array_to_colour(_decode_deep_colour(data, grey=False)[..., ::-1])
        else:
            colour = picture_to_colour(picture)
        colour.load()
        if turn is not None:
            colour = colour.transpose(turn)
        elif colour is source or colour.format not in (None, "JPEG"):
            # A copy is cut loose from its decoder. A JPEG's is done with it, and is often large.
            colour = colour.copy()
    colour.info = {}  # Its tags hold the turn just made, and perhaps where it was taken.
    return colour


def encoded(picture: Image.Image, form: Literal["jpeg", "png"]) -> bytes:
    if form == "jpeg" and max(picture.size) > _LONGEST_JPEG:
        raise InvalidInputError(f"A JPEG's side is at most {_LONGEST_JPEG:,} pixels. Ask for PNG.")
    file = io.BytesIO()
    picture.save(file, form, quality=90, subsampling=0, compress_level=1)
    return file.getvalue()


def read_size(data: bytes) -> tuple[int, int]:
    """Return the upright image's width and height, from the file's header alone."""
    with _refusing_damage():
        picture = _open(data)
        return picture.size if _orientation(picture) < 5 else (picture.height, picture.width)


def read_orientation(data: bytes) -> int:
    """Return the EXIF orientation, 1 to 8, that turns the stored pixels upright."""
    with _refusing_damage():
        return _orientation(_open(data))


def _bytes_of(source: object) -> bytes:
    if isinstance(source, str | os.PathLike):
        return Path(source).read_bytes()
    if isinstance(source, bytes | bytearray | memoryview):
        return bytes(source)
    raise InvalidInputError(
        f"The image must be a path, a file's bytes or an array, not {type(source).__name__}."
    )


def _open_within(data: bytes, max_pixels: int) -> ImageFile.ImageFile:
    picture = _open(data)
    if picture.format == "WEBP":  # Its decoder takes twice the memory of any other.
        max_pixels //= 2
    if picture.width * picture.height > max_pixels:
        raise TooLargeError(
            f"The image is too large: {picture.width}x{picture.height} is over the limit "
            f"of {max_pixels:,} pixels."
        )
    picture.decodermaxblock = len(data)  # One call then decodes it, and frees the GIL.
    return picture


def _in_turn(picture: Image.Image) -> AbstractContextManager[object]:
    """Huge images that decode in colour take turns, so that threads do not multiply the memory."""
    is_huge = picture.width * picture.height > _HUGE_PIXELS and picture.format not in (
        "JPEG",
        "MPO",
    )
    return _HUGE_IMAGE if is_huge else nullcontext()


def _decode_grey(picture: ImageFile.ImageFile, data: bytes) -> Grey:
    if _has_deep_colour(picture):
        return array_to_grey(_decode_deep_colour(data, grey=True))
    picture.draft("L", None)  # A JPEG then skips its colour planes.
    if picture.mode == "L" and picture.format in ("JPEG", "MPO"):
        return _decode_in_place(picture)
    return picture_to_grey(picture)


def _decode_in_place(picture: ImageFile.ImageFile) -> Grey:
    """Have Pillow write into the array, which spares two copies of the pixels."""
    grey = np.empty((picture.height, picture.width), np.uint8)
    picture.im = target = Image.frombuffer("L", picture.size, grey, "raw", "L", 0, 1).im
    picture.load()
    return grey if picture.im is target else picture_to_grey(picture)


def _open(data: bytes) -> ImageFile.ImageFile:
    if not data:
        raise UnreadableImageError("The image is empty.")
    brand = data[4:12]
    # AVIF files may carry HEIF's general brands too, and then name their own just after.
    if brand in _HEIC_BRANDS or (brand in _HEIF_BRANDS and b"avif" not in data[12:40]):
        _register_heic()
        return Image.open(io.BytesIO(data), formats=("HEIF",))
    return Image.open(io.BytesIO(data), formats=_FORMATS)


@cache
def _register_heic() -> None:
    if find_spec("pillow_heif") is None:
        raise UnreadableImageError(
            "The image is HEIC, which needs Canthus installed with its `heic` extra."
        )
    import pillow_heif

    pillow_heif.register_heif_opener()


@contextmanager
def _refusing_damage() -> Iterator[None]:
    try:
        yield
    except (CanthusError, MemoryError):
        raise
    except UnidentifiedImageError:
        raise UnreadableImageError(
            "The data is not an image, or its header is cut short. "
            "Canthus reads JPEG, PNG, WebP, AVIF, TIFF, BMP, GIF, PGM and HEIC."
        ) from None
    except Image.DecompressionBombError as error:
        raise TooLargeError(f"The image is too large: {error}") from None
    except Exception as error:  # The decoders share no narrower type for a bad file.
        raise UnreadableImageError(f"The image is cut short or damaged: {error}.") from error


def _orientation(picture: Image.Image) -> int:
    """The EXIF orientation, 1 to 8, that is still to be applied once the pixels are decoded."""
    if picture.format == "TIFF":  # Its decoders turn the pixels themselves.
        return 1
    try:
        # PNG's own getexif decodes the whole file, to look for tags that browsers ignore.
        value = Image.Image.getexif(picture).get(ExifTags.Base.Orientation)
    except (SyntaxError, ValueError, struct.error):  # Viewers show a photo with broken tags.
        return 1
    return int(value) if value in _TURN_OF_ORIENTATION else 1


def _turn(grey: Grey, orientation: int) -> Grey:
    if orientation == 1:
        return grey
    return np.array(Image.fromarray(grey).transpose(_TURN_OF_ORIENTATION[orientation]))


def _has_deep_colour(picture: ImageFile.ImageFile) -> bool:
    """Whether Pillow would keep only each sample's high byte: 4 bits of 12-bit data."""
    if picture.mode not in ("RGB", "RGBA") or picture.format not in ("PNG", "TIFF", "PPM"):
        return False
    layout = str(picture.tile[0].args)
    return ";16" in layout or "65535" in layout


def _decode_deep_colour(data: bytes, *, grey: bool) -> Array:
    import cv2

    flags = cv2.IMREAD_ANYDEPTH | cv2.IMREAD_IGNORE_ORIENTATION
    flags |= cv2.IMREAD_GRAYSCALE if grey else cv2.IMREAD_COLOR
    samples = cv2.imdecode(np.frombuffer(data, np.uint8), flags)
    if samples is None:
        raise UnreadableImageError("The image is cut short or damaged.")
    return samples
