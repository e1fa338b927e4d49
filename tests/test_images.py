"""Images as people have them give the pixels of the clean file."""

import io
import struct
import zlib

import cv2
import numpy as np
import pillow_heif
import pytest
import tifffile
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import ExifTags, Image

from canthus.errors import InvalidInputError, TooLargeError, UnreadableImageError
from canthus.pipeline import images
from canthus.pipeline.images import read_grey, read_size

# How a camera stores the upright picture, for each EXIF orientation.
STORED = {
    1: lambda a: a,
    2: lambda a: a[:, ::-1],
    3: lambda a: a[::-1, ::-1],
    4: lambda a: a[::-1],
    5: lambda a: a.swapaxes(0, 1),
    6: lambda a: np.rot90(a, 1),
    7: lambda a: a[::-1, ::-1].swapaxes(0, 1),
    8: lambda a: np.rot90(a, -1),
}
FORMATS = ["JPEG", "PNG", "WEBP", "AVIF", "TIFF", "BMP", "GIF", "PPM"]


@pytest.fixture(scope="module")
def photo(astronaut):
    return Image.open(astronaut).convert("RGB").crop((150, 40, 310, 168))


@pytest.fixture(scope="module")
def clean(photo):
    return np.array(photo.convert("L"))


def saved(picture, kind, **options):
    file = io.BytesIO()
    picture.save(file, kind, **options)
    return file.getvalue()


def assert_same(grey, clean, tolerance=0.0):
    assert grey.dtype == np.uint8
    assert grey.flags.c_contiguous
    assert grey.flags.writeable
    assert grey.shape == clean.shape
    assert np.abs(grey.astype(int) - clean).mean() <= tolerance


@pytest.mark.parametrize(
    ("kind", "mode", "options", "tolerance"),
    [
        ("JPEG", "RGB", {"quality": 95}, 2),
        ("JPEG", "RGB", {"quality": 95, "progressive": True}, 2),
        ("JPEG", "RGB", {"quality": 95, "keep_rgb": True}, 2),
        ("JPEG", "L", {"quality": 95}, 2),
        ("JPEG", "CMYK", {"quality": 95}, 2),
        (
            "MPO",
            "RGB",
            {"quality": 95, "save_all": True, "append_images": [Image.new("RGB", (8, 8))]},
            2,
        ),
        ("PNG", "RGB", {}, 0),
        ("PNG", "RGBA", {}, 0),
        ("PNG", "LA", {}, 0),
        ("PNG", "P", {}, 3),
        ("WEBP", "RGB", {"lossless": True}, 0),
        ("WEBP", "RGB", {"quality": 95}, 2),
        ("AVIF", "RGB", {"quality": 95, "speed": 10}, 2),
        ("TIFF", "RGB", {"compression": "tiff_lzw"}, 0),
        ("TIFF", "CMYK", {}, 0),
        ("TIFF", "F", {}, 0.1),
        ("BMP", "RGB", {}, 0),
        ("GIF", "P", {}, 3),
        ("PPM", "L", {}, 0),
        ("PPM", "RGB", {}, 0),
    ],
)
def test_every_format_gives_the_clean_pixels(photo, clean, kind, mode, options, tolerance):
    data = saved(photo.quantize() if mode == "P" else photo.convert(mode), kind, **options)
    assert_same(read_grey(data), clean, tolerance)
    assert read_size(data) == photo.size


@pytest.mark.parametrize("orientation", STORED)
@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "AVIF", "TIFF", "HEIF"])
def test_exif_orientation_is_applied(photo, clean, kind, orientation):
    pillow_heif.register_heif_opener()
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    stored = Image.fromarray(STORED[orientation](np.array(photo)))
    data = saved(stored, kind, exif=exif.tobytes(), **({} if kind == "TIFF" else {"quality": 95}))
    assert_same(read_grey(data), clean, 2)
    assert read_size(data) == photo.size


@pytest.mark.parametrize("orientation", STORED)
@pytest.mark.parametrize("mode", ["L", "RGB"])
@pytest.mark.parametrize("compression", [None, "zlib"])
def test_a_16_bit_tiff_is_turned_once(photo, clean, mode, orientation, compression):
    stored = STORED[orientation](np.array(photo.convert(mode))).astype(np.uint16) << 4
    file = io.BytesIO()
    tag = (ExifTags.Base.Orientation.value, "H", 1, orientation)
    tifffile.imwrite(file, stored, compression=compression, extratags=[tag])
    assert_same(read_grey(file.getvalue()), clean, 1)


def test_broken_exif_is_ignored(photo, clean):
    assert_same(read_grey(saved(photo, "PNG", exif=b"Exif\0\0not tags")), clean)


@pytest.mark.parametrize("bits", [10, 12, 16])
@pytest.mark.parametrize(
    ("suffix", "mode"),
    [
        (".png", "L"),
        (".png", "RGB"),
        (".tiff", "L"),
        (".tiff", "RGB"),
        (".pgm", "L"),
        (".ppm", "RGB"),
    ],
)
def test_deep_samples_keep_their_contrast(photo, clean, suffix, mode, bits):
    samples = np.array(photo.convert(mode)).astype(np.uint16) << (bits - 8)
    data = cv2.imencode(suffix, samples[..., ::-1] if mode == "RGB" else samples)[1].tobytes()
    assert_same(read_grey(data), clean, 1 if mode == "RGB" else 0)


def test_transparent_pixels_turn_white(photo, clean):
    pixels = np.array(photo.convert("RGBA"))
    pixels[:10, :, 3] = 0
    expected = clean.copy()
    expected[:10] = 255
    assert_same(read_grey(saved(Image.fromarray(pixels), "PNG")), expected)
    assert_same(read_grey(pixels), expected)


def test_an_alpha_channel_of_zeros_is_padding(photo, clean):
    assert_same(read_grey(np.dstack([photo, np.zeros_like(clean)])), clean)


def test_a_50_megapixel_photo_is_read():
    picture = Image.linear_gradient("L").resize((8660, 5774), Image.Resampling.NEAREST)
    grey = read_grey(saved(picture, "JPEG"))
    assert_same(grey[::50, ::50].copy(), np.asarray(picture)[::50, ::50], 1)


def test_paths_buffers_and_pillow_images_are_read(astronaut):
    data = astronaut.read_bytes()
    for source in (
        astronaut,
        str(astronaut),
        bytearray(data),
        memoryview(data),
        Image.open(astronaut),
    ):
        assert_same(read_grey(source), read_grey(data))


def test_a_plain_grey_array_is_not_copied(clean):
    assert read_grey(clean) is clean


@pytest.mark.parametrize(
    "make",
    [
        lambda rgb, grey: rgb,
        lambda rgb, grey: np.asfortranarray(rgb),
        lambda rgb, grey: rgb / 255,
        lambda rgb, grey: rgb.astype(np.float32),
        lambda rgb, grey: rgb.astype(np.uint16) * 257,
        lambda rgb, grey: np.dstack([rgb.astype(np.uint16) << 4, np.full(grey.shape, 65535, "u2")]),
        lambda rgb, grey: grey[..., None],
        lambda rgb, grey: np.asfortranarray(grey),
        lambda rgb, grey: np.frombuffer(grey.tobytes(), np.uint8).reshape(grey.shape),
        lambda rgb, grey: grey.astype(np.int64),
        lambda rgb, grey: (grey.astype(np.uint16) << 4).astype(">u2"),
    ],
)
def test_arrays_of_any_type_and_layout_are_read(photo, clean, make):
    assert_same(read_grey(make(np.array(photo), clean)), clean)


def test_masks_and_signed_values_fill_the_range():
    assert read_grey(np.array([[False, True]])).tolist() == [[0, 255]]
    assert read_grey(np.array([[-1000, -500, 1550]], np.int16)).tolist() == [[0, 50, 255]]


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        (np.zeros((0, 5), np.uint8), "shape"),
        (np.zeros(5, np.uint8), "shape"),
        (np.zeros((3, 20, 20), np.uint8), "shape"),
        (np.full((4, 4), np.nan), "not finite"),
        (np.zeros((4, 4), complex), "real numbers"),
        (None, "NoneType"),
        (b"", "empty"),
        (b"<html></html>", "not an image"),
        (b"%!PS-Adobe-3.0 EPSF-3.0\n%%BoundingBox: 0 0 9 9\n", "not an image"),
    ],
)
def test_what_is_not_an_image_is_refused_with_the_cause(source, cause):
    with pytest.raises(InvalidInputError, match=cause):
        read_grey(source)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("kind", FORMATS)
@pytest.mark.parametrize("share", [0.002, 0.5, 0.9])
def test_a_cut_file_is_refused(photo, kind, share):
    data = saved(photo, kind)
    with pytest.raises(UnreadableImageError, match="cut short"):
        read_grey(data[: int(len(data) * share)])


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("kind", FORMATS)
def test_a_damaged_file_is_read_or_refused(photo, kind):
    data = saved(photo.reduce(8), kind)

    @settings(max_examples=40, deadline=None, derandomize=True, database=None)
    @given(st.integers(0, len(data) - 1), st.binary(min_size=1, max_size=4))
    def check(at, noise):
        try:
            grey = read_grey(data[:at] + noise + data[at + len(noise) :], max_pixels=10**6)
        except (UnreadableImageError, TooLargeError):
            return
        assert (grey.ndim, grey.dtype) == (2, np.uint8)

    check()


@pytest.mark.parametrize("side", [9000, 100_000])
def test_too_many_pixels_are_refused_from_the_header(photo, side):
    data = saved(photo, "PNG")
    header = b"IHDR" + struct.pack(">II", side, side) + data[24:29]
    with pytest.raises(TooLargeError, match="too large"):
        read_grey(data[:12] + header + struct.pack(">I", zlib.crc32(header)) + data[33:])


def test_heic_without_its_extra_says_what_to_install(monkeypatch):
    images._register_heic.cache_clear()
    monkeypatch.setattr(images, "find_spec", lambda name: None)
    with pytest.raises(UnreadableImageError, match="`heic` extra"):
        read_grey(b"\0\0\0\x18ftypheic\0\0\0\0mif1heic")
