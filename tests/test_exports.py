"""What `canthus detect` writes reads back as a dataset with the same points."""

import csv
import json
import shutil
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pytest
from PIL import Image

from canthus.datasets.reading import read_dataset
from support.commands import run
from support.models import bundled, plain_pipeline

OUTPUTS = {"csv": "a.csv", "coco": "a.json", "cvat": "a.xml", "label-studio": "a.json", "pts": "."}


@pytest.fixture
def photos(tmp_path, astronaut, grace_hopper):
    """With names that clash, that a spreadsheet would run, and that XML or a URL must escape."""
    folder = tmp_path / "photos"
    (folder / "sub").mkdir(parents=True)
    hopper, tags = Image.open(grace_hopper), Image.Exif()
    pair = np.hstack([Image.open(astronaut), np.array(hopper)[:512]])
    for name in ("a.png", "sub/a.png"):
        Image.fromarray(pair[:, ::-1] if "sub" in name else pair).save(folder / name)
    for name in ("a.jpg", "a_1.jpg", "=1+1.jpg", "é & <b>, 100%?.jpg"):
        shutil.copy(grace_hopper, folder / name)
    tags[0x0112] = 6
    hopper.transpose(Image.Transpose.ROTATE_90).save(folder / "phone.jpg", exif=tags)
    hopper.crop((195, 0, 512, 600)).save(folder / "cut.png")
    Image.new("L", (99, 99)).save(folder / "empty.png")
    return folder


@pytest.mark.parametrize("form", OUTPUTS)
def test_an_export_reads_back_with_the_same_points(photos, form):
    (photos / "broken.jpg").write_text("text")
    done = run("detect", photos, "--format", form, "-o", photos / OUTPUTS[form], status=1)
    assert "broken.jpg" in done.stderr
    dataset = read_dataset(photos)
    assert dataset.landmarks == (
        tuple(map(str, range(68))) if form == "pts" else bundled().landmarks
    )
    labelled = [photo for photo in dataset.photos if photo.annotations]
    assert [len(photo.annotations) for photo in labelled].count(2) == 2
    assert len(labelled) == 8
    for photo in labelled:
        faces = bundled().detect(photos / photo.name)
        for face, annotation in zip(faces, photo.annotations, strict=True):
            assert annotation.labelled.all()
            np.testing.assert_allclose(annotation.points, face.points, atol=0.006)
            assert form == "pts" or annotation.box == pytest.approx(face.box, abs=0.011)


@pytest.mark.parametrize("form", ["coco", "pts"])
def test_corrected_labels_are_replaced_only_by_force(photos, form):
    command = "detect", photos, "--format", form, "-o", photos / OUTPUTS[form]
    run(*command)
    corrected = photos / ("cut.pts" if form == "pts" else "a.json")
    corrected.write_text("mine")
    assert "--force" in run(*command, status=1).stderr
    assert corrected.read_text() == "mine"
    run(*command, "--force")
    assert corrected.read_text() != "mine"


def test_a_failed_run_or_a_slip_costs_no_labels_and_no_photo(photos):
    (photos / "a.json").write_text("mine")
    run("detect", photos / "mistyped", "-o", photos / "a.json", "--force", status=1)
    assert (photos / "a.json").read_text() == "mine"
    assert "input" in run("detect", photos, "-o", photos / "a.jpg", "--force", status=1).stderr


def test_pts_files_of_further_faces_are_guarded_and_replaced_too(photos):
    command = "detect", photos / "sub", "--format", "pts", "-o", photos / "sub"
    (photos / "sub/a_1.pts").write_text("mine")
    run(*command, status=1)
    run(*command, "--force", "--max-faces", "1")
    assert [file.name for file in photos.glob("sub/*.pts")] == ["a.pts"]


def test_names_count_from_the_outputs_folder_and_linked_folders_are_searched(photos):
    (photos / "sub/circle").symlink_to(photos / "sub")
    (photos.parent / "linked").mkdir()
    (photos.parent / "linked/there").symlink_to(photos / "sub")
    assert len(run("detect", photos.parent / "linked").stdout.splitlines()) == 1
    run("detect", photos / "sub", "-o", photos / "a.json")
    assert [photo.name for photo in read_dataset(photos).photos] == ["sub/a.png"]


def test_label_studio_gets_no_point_off_the_image_and_a_moved_one_stays_moved(photos):
    run("detect", photos / "cut.png", "--format", "label-studio", "-o", photos / "a.json")
    (task,) = json.loads((photos / "a.json").read_text())
    regions = task["predictions"][0]["result"]
    assert all(0 <= region["value"][axis] <= 100 for region in regions for axis in "xy")
    assert regions[1]["meta"]
    regions[1]["value"]["x"] = 10
    task["annotations"] = [{"result": regions}]
    (photos / "a.json").write_text(json.dumps([task]))
    ((face,),) = [photo.annotations for photo in read_dataset(photos).photos]
    assert face.points[0, 0] == pytest.approx(31.2)


def test_no_cell_of_a_table_is_a_formula(photos, store):
    names = ("=cmd()", "@a", "b")
    store.publish("odd", replace(plain_pipeline(), landmarks=names), {})
    run("detect", photos, "--model", "odd", "-o", photos / "a.csv")
    rows = list(csv.reader((photos / "a.csv").read_text("utf-8-sig").splitlines()))
    assert not [cell for row in rows for cell in row if cell.startswith(("=", "@", "+"))]
    assert read_dataset(photos).landmarks == names


def test_the_tools_label_setups_name_what_the_exports_use(grace_hopper):
    config = ElementTree.fromstring(
        run("models", "labels", "face7", "--format", "label-studio").stdout
    )
    options = "--model", "face7", "--format", "label-studio", "--image-url", "http://files/"
    (task,) = json.loads(run("detect", grace_hopper, *options).stdout)
    assert task["data"] == {"image": "http://files/grace_hopper.jpg"}
    for region in task["predictions"][0]["result"]:
        (label,) = region["value"][region["type"]]
        assert config.find(f"*[@name='{region['from_name']}']/Label[@value='{label}']") is not None

    skeleton, box = json.loads(run("models", "labels", "face7", "--format", "cvat").stdout)
    export = ElementTree.fromstring(run("detect", grace_hopper, *options[:3], "cvat").stdout)
    used = [element.get("label") for element in export.iterfind("image//*")]
    assert used == [box["name"], skeleton["name"], *(one["name"] for one in skeleton["sublabels"])]
