"""Odd images, boxes and model files. test_checked_kernels.py runs these with bounds checks on."""

import json
from contextlib import suppress
from functools import cache, reduce
from random import Random

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import canthus
from canthus.errors import DamagedModelError, InvalidInputError
from canthus.pipeline.packing import pack, unpack
from canthus.pipeline.parts.deformation import Springs
from canthus.pipeline.parts.model import PartModel
from canthus.pipeline.parts.patches import Intensities
from canthus.store import modelfile
from support.fuzzing import ROUNDS, damage_tree
from support.random_model import random_pipeline

SIDES = st.one_of(st.integers(1, 40), st.integers(1, 700))
PLACES = st.one_of(st.floats(-50, 700), st.floats(-1e5, 1e5))
LENGTHS = st.one_of(st.floats(1e-9, 50), st.floats(1, 7e4))
seeded = settings(max_examples=60 * ROUNDS, deadline=None, derandomize=True, database=None)


@cache
def model_named(name):
    return canthus.Model(name, 1, random_pipeline()) if name == "random" else canthus.load(name)


def noise(height, width):
    return np.random.default_rng(0).integers(0, 256, (height, width), np.uint8)


def check(faces):
    for face in faces:
        assert np.isfinite([*face.box, *(face.pose or ()), *face.points.flat]).all()
        assert 0 <= min(face.score, *face.confidence) <= max(face.score, *face.confidence) <= 1


@pytest.mark.parametrize("name", ["face68", "face7", "random"])
@seeded
@given(SIDES, SIDES, st.tuples(PLACES, PLACES, LENGTHS, LENGTHS))
def test_any_box_on_any_image(name, height, width, box):
    model, image = model_named(name), noise(height, width)
    # Most drawn boxes miss a small image, so the same one is also put over its corner.
    for tried in (box, (-box[2] / 2, -box[3] / 2, *box[2:])):
        with suppress(InvalidInputError):
            check(faces := model.detect(image, [tried]))
            assert model.crops(image, faces)[0].pixels.shape == (112, 112, 3)
            assert model.draw(image, faces).shape == (height, width, 3)


@pytest.mark.parametrize("name", ["face68", "face7", "random"])
@seeded
@given(SIDES, SIDES, st.floats(16, 900))
def test_any_search_of_any_image(name, height, width, min_face):
    image = noise(height, width)
    check(model_named(name).detect(image, min_face=min_face, max_faces=3, min_score=0))
    tracker = model_named(name).tracker(min_face, 2, 0)
    for frame in (image, image, image[::-1]):
        check(tracker.update(frame))


def damaged_array(array, rng):
    if not array.size or rng.random() < 0.25:
        return rng.choice((array[1:], array[..., 1:], np.concatenate([array, array]), array[None]))
    array = array.copy()
    if array.dtype.kind == "f":
        value = rng.choice((0, -1, 1e-30, 1e6, -9e11, 9e11))
    else:
        value = rng.choice(
            (0, -1, 1, 5, 100, -100, int(array.max()) // 2, min(int(array.max()), 126) + 1)
        )
    array.flat[rng.randrange(array.size) if rng.random() < 0.6 else slice(None)] = value
    return array


def test_a_model_that_loads_gives_finite_answers():
    packed, image, loaded = pack(random_pipeline()), noise(50, 60), 0
    for seed in range(1500 * ROUNDS):
        rng, description, arrays = Random(seed), json.loads(json.dumps(packed[0])), dict(packed[1])
        for _ in range(rng.choice((1, 1, 2, 3))):
            if rng.random() < 0.5:
                damage_tree(description, rng)
            else:
                name = rng.choice(sorted(arrays))
                arrays[name] = damaged_array(arrays[name], rng)
        try:
            with suppress(DamagedModelError):
                model = canthus.Model("fuzzed", 1, unpack(description, arrays))
                loaded += 1
                check(model.detect(image, [(5, 5, 40, 40)]))
                check(model.detect(image, min_face=30, max_faces=1, min_score=0))
        except Exception as error:
            error.add_note(f"Seed {seed}")
            raise
    assert loaded > 200


def test_a_damaged_file_is_refused_or_unharmed():
    whole = modelfile.encode("a", 1, random_pipeline(), {})
    header, card = int.from_bytes(whole[:8], "little"), modelfile.decode(whole, "It")[1]
    for seed in range(400 * ROUNDS):
        rng, data = Random(seed), bytearray(whole)
        place = rng.randrange(rng.choice((8, header, header, len(data))))
        data[place : place + rng.choice((1, 1, 1, 9, 10**6))] = rng.choice(
            (b"9", b"\0", b"\xff", b"")
        )
        with suppress(DamagedModelError):
            assert modelfile.decode(bytes(data), "It")[1] == card


def test_a_card_that_could_not_be_written_again_is_refused():
    nested = reduce(lambda inner, _: [inner], range(200), [])
    with pytest.raises(DamagedModelError, match="nested"):
        modelfile.decode(modelfile.encode("a", 1, random_pipeline(), {"a": nested}), "It")


def test_a_small_file_cannot_ask_for_huge_work_or_many_copies():
    patches = Intensities(np.full((8, 2), 128))
    boxes = np.tile((65, 65, 500, 500), (8, 1))
    springs = Springs(np.full(8, -1), boxes, boxes)
    weights = (np.zeros(part.size, np.float32) for part in (patches, springs))
    with pytest.raises(DamagedModelError, match="too large"):
        PartModel(patches, springs, *weights, np.zeros(8)).require_small_work(565**2)
    description, arrays = pack(random_pipeline())
    description["stages"] *= 2
    with pytest.raises(DamagedModelError):
        unpack(description, arrays)
