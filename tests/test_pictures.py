"""Drawn photos and aligned crops, from the library, HTTP and the command line."""

import base64
import io
import json
import shutil
from dataclasses import replace

import cv2
import numpy as np
import pytest
from PIL import Image

import canthus
from canthus.errors import InvalidInputError
from canthus.pipeline.alignment import ARCFACE
from canthus.pipeline.drawing import BLUE
from canthus.pipeline.images import read_colour, read_grey
from canthus.store.models import ModelStore
from support.commands import run
from support.models import bundled, five_points, plain_pipeline
from support.servers import problem_detail

TEMPLATE = np.array(list(ARCFACE.values()))


@pytest.fixture
def rgb(astronaut):
    return np.array(Image.open(astronaut))


def mapped(transform, points):
    return points @ transform[:, :2].T + transform[:, 2]


def opened(data):
    return np.array(Image.open(io.BytesIO(data)))


@pytest.mark.parametrize("name", ["face68", "face7"])
@pytest.mark.parametrize("size", [112, 224])
def test_a_crop_puts_the_five_points_on_the_template_by_its_transform(name, size, rgb):
    model = bundled(name)
    (crop,) = model.crops(rgb, size=size)
    five = five_points(model, crop.face)
    assert np.abs(mapped(crop.transform, five) - TEMPLATE * size / 112).max() < 0.06 * size
    expected = cv2.warpAffine(rgb, crop.transform, (size, size))
    assert np.abs(crop.pixels.astype(int) - expected).mean() < 1


@pytest.mark.parametrize("turns", [1, 2])
def test_a_large_turned_photo_gives_the_same_crop(rgb, turns):
    (plain,) = bundled().crops(rgb)
    large = np.rot90(cv2.resize(rgb, None, fx=5, fy=5, interpolation=cv2.INTER_CUBIC), turns)
    crop = bundled().crops(large, bundled().detect(large, max_faces=1))[0]
    blurred = cv2.warpAffine(cv2.blur(large, (5, 5)), crop.transform, (112, 112))
    assert np.abs(crop.pixels.astype(int) - blurred).mean() < 2
    assert np.abs(crop.pixels.astype(int) - plain.pixels).mean() < 8


def test_templates_of_ones_own_and_of_other_models(rgb):
    model = bundled()
    (crop,) = model.crops(rgb, size=64, template={"right_eye": (16, 20), "left_eye": (48, 20)})
    eyes = mapped(crop.transform, five_points(model, crop.face)[:2])
    np.testing.assert_allclose(eyes, [(16, 20), (48, 20)], atol=0.5)
    numbered = replace(model.pipeline, landmarks=tuple(map(str, range(68))))
    (same,) = canthus.Model("mine", 1, numbered).crops(rgb)
    np.testing.assert_allclose(same.transform, model.crops(rgb)[0].transform)
    (other,) = canthus.Model("wings", 1, plain_pipeline(9)).crops(rgb, size=100)
    assert np.ptp(mapped(other.transform, other.face.points), axis=0).max() == pytest.approx(80)
    for options in ({"size": 0}, {"template": {"ear": (0, 0)}}, {"template": {"nose_tip": (1, 2)}}):
        with pytest.raises(InvalidInputError):
            model.crops(rgb, **options)


def test_drawing_marks_the_points_on_a_copy(rgb):
    before, (face,) = rgb.copy(), bundled().detect(rgb)
    for source in (rgb, Image.fromarray(rgb)):
        drawn = bundled().draw(source)
        np.testing.assert_array_equal(source, before)
    xs, ys = face.points.round().astype(int).T
    assert np.median(np.abs(drawn[ys, xs].astype(int) - BLUE)) < 20
    np.testing.assert_array_equal(drawn[250:], rgb[250:])


@pytest.mark.parametrize("mode", ["RGB", "RGBA", "L", "LA", "P", "I;16", "CMYK"])
def test_colour_and_grey_show_the_same_upright_picture(rgb, mode):
    picture, tags, file = Image.fromarray(rgb[:300]), Image.Exif(), io.BytesIO()
    tags[0x0112] = 6
    picture = picture.convert("L").convert(mode) if mode == "I;16" else picture.convert(mode)
    picture.save(file, "JPEG" if mode == "CMYK" else "PNG", exif=tags)
    colour = read_colour(file.getvalue())
    assert (colour.mode, colour.size, colour.info) == ("RGB", (300, 512), {})
    assert np.abs(read_grey(colour).astype(int) - read_grey(file.getvalue())).max() <= 1


@pytest.mark.parametrize("form", ["JPEG", "PNG", "WEBP", "AVIF", "TIFF", "GIF", "BMP", "PPM"])
def test_every_format_can_be_drawn_and_cropped(rgb, form):
    Image.fromarray(rgb[:256, 100:356]).save(file := io.BytesIO(), form)
    (crop,), (expected,) = bundled().crops(file.getvalue()), bundled().crops(rgb)
    assert np.abs(crop.pixels.astype(int) - expected.pixels).mean() < 8
    assert (bundled().draw(file.getvalue()) == BLUE).all(axis=2).any()


def test_http_and_the_command_line_give_the_librarys_pictures(
    start_server, data_dir, astronaut, tmp_path
):
    server, image = start_server(ModelStore(data_dir)), astronaut.read_bytes()
    drawn, (crop,) = bundled().draw(image), bundled().crops(image, size=64)
    np.testing.assert_array_equal(
        opened(server.post("/v1/draw?format=png", content=image).content), drawn
    )
    assert server.post("/v1/draw", content=image).headers["content-type"] == "image/jpeg"
    (face,) = server.post("/v1/crops?size=64", content=image).json()["faces"]
    np.testing.assert_array_equal(opened(base64.b64decode(face["crop"])), crop.pixels)
    assert face["transform"] == crop.transform.tolist()
    problem_detail(server.post("/v1/crops?size=5000", content=image), 422)

    photo = shutil.copy(astronaut, tmp_path)
    for _ in range(2):  # The second run does not take the first one's pictures for photos.
        done = run("detect", tmp_path, "--draw", tmp_path, "--crops", tmp_path, "--crop-size", 64)
    (written,) = json.loads(done.stdout)["faces"]
    assert written == face | {"crop": str(tmp_path / "astronaut.face1.png")}
    np.testing.assert_array_equal(Image.open(written["crop"]), crop.pixels)
    assert np.abs(drawn.astype(int) - Image.open(tmp_path / "astronaut.drawn.jpg")).mean() < 4
    assert (tmp_path / photo).read_bytes() == image


def test_a_batch_answers_for_each_image_in_order(server, astronaut, grace_hopper):
    images = [astronaut.read_bytes(), b"", grace_hopper.read_bytes(), b"text"] * 3
    files = [("image", (f"é{number}.jpg", image)) for number, image in enumerate(images)]
    results = server.post("/v1/detect/batch", files=files).json()["results"]
    for (_, (name, image)), result in zip(files, results, strict=True):
        alone = server.post("/v1/detect", content=image).json()
        failed = {"error": alone.get("detail"), "status": 422}
        assert result == {"name": name} | (alone if "faces" in alone else failed)
    assert "multipart" in problem_detail(server.post("/v1/detect/batch", content=images[0]), 422)
