"""However an annotation file is damaged, it is read or refused with a cause."""

import json
from random import Random

import numpy as np
import orjson
import pytest
from dataset_samples import IMAGES, WRITERS, read, write_zip

from canthus.datasets.reading import UnusableDatasetError, read_dataset
from canthus.datasets.samples import drawn_samples
from canthus.errors import InvalidInputError
from support.fuzzing import ROUNDS, damage_tree, damaged_text

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def skeletons():
    labels = "<label><name>a</name><parent>s</parent></label>"
    box = '<box label="b" xtl="1" ytl="2" xbr="90" ybr="80" rotation="10" group_id="1"/>'
    nodes = '<points label="a" outside="0" points="5,6"/><points label="b" points="9,9"/>'
    image = f'<image name="a.png">{box}<skeleton label="s" group_id="1">{nodes}</skeleton></image>'
    meta = f"<meta><task><labels>{labels}</labels></task></meta>"
    return {"s.xml": f"<annotations>{meta}{image}</annotations>"}


def deeplabcut():
    rows = "scorer,me,me,me,me", "individuals,a,a,b,b", "bodyparts,t,t,t,t", "coords,x,y,x,y"
    return {"d.csv": "\n".join([*rows, "a.png,1,2,30,40"])}


def check(reading):
    """What is read is finite, and can be drawn and stored."""
    try:
        dataset = reading()
    except InvalidInputError as error:
        problems = error.problems if isinstance(error, UnusableDatasetError) else ()
        orjson.dumps([str(error), problems])
        return
    orjson.dumps([dataset.landmarks, dataset.problems])
    for photo in dataset.photos:
        for annotation in photo.annotations:
            assert annotation.points.shape == (len(dataset.landmarks), 2)
            assert np.isfinite([*annotation.points.flat, *(annotation.box or ())]).all()
    assert next(drawn_samples(dataset))


@pytest.mark.parametrize("writer", [*WRITERS, skeletons, deeplabcut])
def test_damaged_annotations(tmp_path, writer):
    for seed in range(150 * ROUNDS):
        rng, files = Random(seed), dict(writer())
        name = rng.choice(sorted(files))
        if name.endswith(".json") and seed % 4:
            tree = json.loads(files[name])
            for _ in range(rng.choice((1, 2, 4))):
                damage_tree(tree, rng)
            files[name] = json.dumps(tree)
        else:
            files[name] = damaged_text(files[name], rng)
        try:
            check(lambda files=files: read(tmp_path, IMAGES | files))
        except Exception as error:
            error.add_note(f"Seed {seed}: {files[name][:3000]!r}")
            raise


def test_damaged_archives(tmp_path):
    path = write_zip(tmp_path, IMAGES | WRITERS[0]())
    whole = path.read_bytes()
    for seed in range(400 * ROUNDS):
        rng, data = Random(seed), bytearray(whole)
        for _ in range(rng.choice((1, 3))):
            # The directory is at the end.
            data[-1 - int(len(data) * rng.random() ** 3)] = rng.choice((0, 255, rng.randrange(256)))
        path.write_bytes(data)
        check(lambda: read_dataset(path, verify=True))


def test_half_of_a_surrogate_pair_in_a_name_is_a_problem_and_no_crash(tmp_path):
    text = WRITERS[0]()["coco.json"].replace('"7"', '"\\ud800"')
    with pytest.raises(UnusableDatasetError, match="not valid JSON"):
        read(tmp_path, IMAGES | {"coco.json": text})
