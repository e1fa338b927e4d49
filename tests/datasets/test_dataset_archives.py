import hashlib
import io
import stat
import tracemalloc
import zipfile
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from dataset_samples import (
    EXPECTED,
    IMAGES,
    OBJECTS,
    causes,
    coco,
    picture,
    points_of,
    pts,
    read,
    write_zip,
)
from PIL import ExifTags, Image

from canthus.datasets.limits import Limits
from canthus.datasets.reading import UnusableDatasetError, read_dataset
from canthus.errors import InvalidInputError, NotFoundError, TooLargeError


def table(*references):
    return "image,p_x,p_y\n" + "".join(f"{name},{n},1\n" for n, name in enumerate(references))


def test_a_folder_reads_like_its_zip(tmp_path):
    for name, content in (IMAGES | coco()).items():
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    dataset = read_dataset(tmp_path)
    assert (dataset.name, points_of(dataset)) == (tmp_path.name, EXPECTED)
    assert dataset.photos[0].digest == hashlib.sha256(IMAGES["a.png"]).hexdigest()
    assert dataset.photos[1].grey().tolist() == [[2] * 200] * 120


def test_litter_is_skipped_and_everything_else_is_accounted_for(tmp_path):
    litter = {"__MACOSX/._a.png": "x", "._coco.json": "x", ".DS_Store": "x", "d/Thumbs.db": "x"}
    extra = {"notes.docx": "x", "c.png": picture(), "Backgrounds/d.png": picture(), "e.json": "{"}
    dataset = read(tmp_path, IMAGES | coco() | litter | extra)
    assert points_of(dataset) == EXPECTED | {"Backgrounds/d.png": []}
    assert {problem.file for problem in dataset.problems} == {"notes.docx", "c.png", "e.json"}


def test_images_alone_are_backgrounds_unless_their_annotations_are_unreadable(tmp_path):
    assert points_of(read(tmp_path, IMAGES)) == {"a.png": [], "b.png": []}
    with pytest.raises(UnusableDatasetError, match=r"c\.json: Left out: it is not valid JSON"):
        read(tmp_path, IMAGES | {"c.json": "{"})


@pytest.mark.parametrize(
    "reference",
    [
        "../photos/é 1.png",
        "photos\\É 1.PNG",
        "e\u0301 1",
        "D:\\lab\\photos\\é 1.png",
        "/home/me/elsewhere/é 1.png",
        "s3://bucket/photos/%C3%A9%201.png",
    ],
)
def test_references_as_tools_write_them(tmp_path, reference):
    dataset = read(
        tmp_path, {"set/photos/é 1.png": picture(), "set/labels/t.csv": table(reference)}
    )
    assert points_of(dataset) == {"set/photos/é 1.png": [[(0, 1)]]}


def test_names_that_macos_leaves_unmarked_are_utf8(tmp_path):
    path = write_zip(tmp_path, {"##.png": picture(), "t.csv": table("é.png")})
    path.write_bytes(path.read_bytes().replace(b"##.png", "é.png".encode()))
    assert list(points_of(read_dataset(path))) == ["é.png"]


def test_images_of_one_name_go_with_the_nearest_annotations(tmp_path):
    files = {f"{part}/jpg/a.png": picture() for part in ("test", "train")}
    files["train/labels/a.pts"] = pts()["a.pts"]
    assert list(points_of(read(tmp_path, files))) == ["train/jpg/a.png"]


@pytest.mark.parametrize(
    ("references", "cause"),
    [
        (["1.png"], "it could be a/1.png or b/1.png"),
        (["a/2.png"], "no such image"),
        (["/x/2.png", "/y/2.png"], "one of several paths that could be b/2.png"),
    ],
)
def test_an_unclear_reference_is_not_guessed(tmp_path, references, cause):
    images = dict.fromkeys(["a/1.png", "b/1.png", "b/2.png"], picture())
    with pytest.raises(UnusableDatasetError, match=cause):
        read(tmp_path, images | {"t.csv": table(*references)})


def test_nothing_outside_a_folder_is_read(tmp_path):
    secret, root = tmp_path / "secret.png", tmp_path / "set"
    secret.write_bytes(picture())
    root.mkdir()
    (root / "a.png").write_bytes(picture())
    (root / "link.png").symlink_to(secret)
    (root / "up").symlink_to(tmp_path)
    (root / "t.csv").write_text(
        table("a.png", "../secret.png", secret, "link.png", "up/secret.png")
    )
    dataset = read_dataset(root)
    assert list(points_of(dataset)) == ["a.png"]
    assert causes(dataset).count("lies outside the dataset") == 2
    assert causes(dataset).count("is a link") == 2


def test_zip_members_that_cannot_be_trusted_are_left_out(tmp_path):
    path = write_zip(
        tmp_path, dict.fromkeys(["a.png", "../b.png", "/c.png", "C:\\d.png"], picture())
    )
    link = zipfile.ZipInfo("link.png")
    link.external_attr = stat.S_IFLNK << 16
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr(link, "a.png")
        archive.writestr("e.png", picture(), zipfile.ZIP_BZIP2)
    dataset = read_dataset(path)
    assert list(points_of(dataset)) == ["a.png"]
    assert len(dataset.problems) == 5


def test_what_is_not_a_dataset_is_refused(tmp_path):
    with pytest.raises(NotFoundError):
        read_dataset(tmp_path / "absent.zip")
    with pytest.raises(UnusableDatasetError):
        read(tmp_path, {})
    with pytest.raises(InvalidInputError, match="two files named"):
        read(tmp_path, {"d/a.png": picture(), "d\\a.png": picture()})
    path = write_zip(tmp_path, IMAGES)
    path.write_bytes(path.read_bytes()[:-30])
    with pytest.raises(InvalidInputError, match="cut short"):
        read_dataset(path)


def test_damaged_images_are_listed(tmp_path):
    stream = io.BytesIO()
    Image.effect_noise((64, 64), 50).save(stream, "PNG")
    files = {"good.png": picture(), "cut.png": stream.getvalue()[:-900], "text.png": "hello"}
    assert list(points_of(read(tmp_path, files))) == ["cut.png", "good.png"]
    dataset = read(tmp_path, files, verify=True)
    assert [problem.file for problem in dataset.problems] == ["cut.png", "text.png"]


def test_a_member_that_fails_its_checksum_is_listed(tmp_path):
    path = tmp_path / "set.zip"
    with zipfile.ZipFile(path, "w") as archive:
        for name, data in IMAGES.items():
            archive.writestr(name, data)
    path.write_bytes(path.read_bytes().replace(b"IEND", b"XXXX", 1))
    assert "a.png: Left out: The archive's copy is damaged" in causes(read_dataset(path))


@pytest.mark.parametrize(
    "limit",
    [
        {"files": 2},
        {"unpacked_bytes": 1000},
        {"landmarks": 11},
        {"objects_per_image": 1},
        {"points": 35},
    ],
)
def test_limits(tmp_path, limit):
    with pytest.raises(TooLargeError, match=f"the limit is {next(iter(limit.values())):,}"):
        read(tmp_path, IMAGES | coco(), limits=Limits(**limit))


def test_one_oversized_file_is_left_out(tmp_path):
    dataset = read(tmp_path, IMAGES | {"c.png": bytes(2000)}, limits=Limits(file_bytes=1000))
    assert "c.png: Left out: it has 2,000 bytes" in causes(dataset)


def test_images_are_not_held_and_can_be_read_from_threads(tmp_path):
    files = {f"{n:02}.png": picture(n) + bytes(500_000) for n in range(40)}
    path = write_zip(tmp_path, files)
    tracemalloc.start()
    dataset = read_dataset(path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8_000_000
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda photo: photo.grey()[0, 0], dataset.photos)) == list(range(40))


def rotated(orientation, dot=(30, 10), size=(200, 120)):
    image = Image.new("L", size)
    image.putpixel(dot, 255)
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    stream = io.BytesIO()
    image.save(stream, "PNG", exif=exif)
    return stream.getvalue()


def assert_on_the_dot(dataset):
    (photo,) = dataset.photos
    grey = photo.grey()
    assert grey.shape == (photo.height, photo.width)
    assert photo.annotations[0].points[0].tolist() == np.argwhere(grey)[0, ::-1].tolist()


@pytest.mark.parametrize("orientation", [5, 6, 7, 8])
def test_a_stated_size_shows_that_the_rotation_was_not_applied(tmp_path, orientation):
    shape = OBJECTS["b.png"][0].copy()
    shape[0] = 30, 10
    dataset = read(tmp_path, {"a.png": rotated(orientation)} | coco({"a.png": [shape]}))
    assert_on_the_dot(dataset)
    assert "annotated without its EXIF rotation" in causes(dataset)


def test_points_that_fit_only_the_stored_pixels_are_turned(tmp_path):
    text = "LM=1\n180 109\nIMAGE=a.png"
    assert_on_the_dot(read(tmp_path, {"a.png": rotated(6, (180, 10)), "t.tps": text}))


def test_points_are_otherwise_on_the_upright_photo(tmp_path):
    image = {"a.png": rotated(6)}
    dataset = read(tmp_path, image | {"t.csv": "image,p_x,p_y\na.png,109,30"})
    assert_on_the_dot(dataset)
    assert dataset.problems == ()
    dataset = read(tmp_path, image | {"a.pts": "n_points: 1\n{\n110 31\n}"})
    assert_on_the_dot(dataset)
    assert "check its points" in causes(dataset)


def test_an_image_resized_after_annotating_is_left_out(tmp_path):
    dataset = read(tmp_path, IMAGES | {"b.png": picture(size=(100, 60))} | coco())
    assert list(points_of(dataset)) == ["a.png"]
    assert "annotated at 200x120, but the image is 100x60" in causes(dataset)
