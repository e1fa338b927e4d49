"""Every stored class survives packing, and an inconsistent model is refused."""

import json
from functools import reduce
from operator import getitem

import numpy as np
import pytest

from canthus.errors import DamagedModelError
from canthus.pipeline import packing
from canthus.pipeline.faces import Box
from canthus.pipeline.packing import checksum, pack, unpack
from canthus.pipeline.parts.deformation import Springs
from canthus.pipeline.pipeline import Pipeline
from support.random_model import random_pipeline

GREY = np.random.default_rng(0).integers(0, 256, (70, 90), np.uint8)


def packed():
    description, arrays = pack(random_pipeline())
    return json.loads(json.dumps(description)), arrays


def answers(pipeline):
    faces = [pipeline.fit(GREY, Box(20, 10, 40, 45)), *pipeline.search(GREY, 24, None, 0)]
    return [
        (*face.box, face.score, *face.pose, *face.points.flat, *face.confidence) for face in faces
    ]


def with_field(path, value):
    """Return a packed model with one field replaced; a function maps the array that was there."""
    description, arrays = packed()
    if callable(value):
        arrays[f"model.{path}"] = value(arrays[f"model.{path}"])
    else:
        *route, last = (int(key) if key.isdigit() else key for key in path.split("."))
        reduce(getitem, route, description)[last] = value
    return description, arrays


def test_the_sample_uses_every_stored_class():
    text = json.dumps(packed()[0])
    assert [kind for kind in packing._CLASS_OF_KIND if f'"kind": "{kind}"' not in text] == []


def test_a_round_trip_keeps_the_checksum_and_the_answers():
    original, copy = random_pipeline(), unpack(*packed())
    assert checksum(copy) == checksum(original) != checksum(random_pipeline(1))
    assert len(answers(original)) > 1
    assert answers(copy) == answers(original)


def test_a_mirrored_point_keeps_the_sign_of_its_zero():
    mirrored = np.conj([1 + 0j, 2j])
    assert checksum(unpack(*pack(mirrored))) == checksum(mirrored)


def test_strided_arrays_are_packed_contiguous():
    _, arrays = pack((np.arange(12).reshape(3, 4).T, (np.arange(6) * 1j)[::2]))
    assert [array.flags.c_contiguous for array in arrays.values()] == [True, True]


@pytest.mark.parametrize(
    "box", [(3, 3, 5e-324, 5e-324), (-4000, -4000, 9000, 9000), (89, 69, 1e-3, 500)]
)
@pytest.mark.parametrize("shape", [(70, 90), (1, 90), (70, 1)])
def test_extreme_boxes_and_images_give_finite_answers(box, shape):
    face = random_pipeline().fit(GREY[: shape[0], : shape[1]].copy(), Box(*box))
    assert np.isfinite(
        [*face.box, face.score, *face.pose, *face.points.flat, *face.confidence]
    ).all()


ARRAY_DAMAGE = {
    "shorter": lambda array: array[:-1],
    "narrower": lambda array: array[..., :-1],
    "empty": lambda array: array[:0],
    "deeper": lambda array: array[None],
    "scalar": lambda array: array.ravel()[0],
    "not finite": lambda array: np.full_like(array, np.nan, np.result_type(array, np.float32)),
}


@pytest.mark.parametrize("damage", ARRAY_DAMAGE.values(), ids=ARRAY_DAMAGE)
def test_damage_to_any_one_array_is_refused(damage):
    description, arrays = packed()
    for name, array in arrays.items():
        with pytest.raises(DamagedModelError):
            unpack(description, arrays | {name: damage(array)})


def test_a_missing_array_is_refused():
    description, arrays = packed()
    for name in arrays:
        with pytest.raises(DamagedModelError):
            unpack(description, {key: array for key, array in arrays.items() if key != name})


FIELD_DAMAGE = [
    ("kind", "unheard_of"),
    ("stray", 1),
    ("landmarks", ["a", "b", "c"]),
    ("landmarks.0", 1),
    ("finder", 3),
    ("finder", pack(Pipeline(tuple("abcd"), np.zeros((4, 2))))[0]),
    ("finder.gain", 0.0),
    ("finder.scanner.resolution", float("nan")),
    ("finder.scanner.resolution", 128.0),
    ("finder.scanner.model.appearance.cell", 0),
    ("finder.scanner.model.appearance.cell", 4.0),
    ("finder.scanner.model.appearance.side", 3),
    ("finder.scanner.model.appearance_weights", lambda weights: weights.astype(np.int8)),
    ("finder.scanner.model.deformation.regions", lambda regions: regions // 2),
    ("finder.verifiers.0.side", 18),
    ("finder.verifiers.0.side", 32),
    ("finder.verifiers.0.layers", []),
    ("finder.verifiers.0.layers.0.stride", 0),
    ("finder.verifiers.0.layers.0.stride", 8),
    ("finder.verifiers.0.layers.0.rectify", {"array": "model.mean_shape"}),
    ("stages.0", None),
    ("stages.0.views", []),
    ("stages.0.frame.width", 16),
    ("stages.0.frame.height", 17.0),
    ("stages.0.frame.resolution", 0.0),
    ("stages.0.sharpness", -1.0),
    ("stages.0.model.appearance.patches", lambda patches: patches + 200),
    ("stages.0.model.deformation.parents", lambda _: np.array([0, 0, 1])),
    ("stages.0.model.deformation.parents", lambda _: np.array([-1, 2, 1])),
    ("stages.0.model.deformation.parents", lambda _: np.array([-1, -2, 0])),
    ("stages.0.model.deformation.parents", lambda _: np.array([-1, -1, 1])),
    ("stages.0.model.deformation.regions", lambda regions: regions - (1, 0, 0, 0)),
    ("stages.0.model.deformation.regions", lambda regions: regions + np.array((0, 0, 0, 1))),
    ("stages.0.model.deformation.reach", lambda reach: reach * 0),
    ("stages.0.model.deformation.reach", lambda reach: reach * 1000),
    ("stages.0.views.0.placed", lambda placed: placed + 1),
    ("stages.0.views.0.placed", lambda placed: placed - 2),
    ("stages.0.views.0.placed", lambda placed: placed * 0 - 1),
    ("stages.0.views.0.bsvr.backward", None),
    ("stages.0.views.0.bsvr.forward.sources", lambda sources: sources + 1),
    ("stages.0.views.0.bsvr.backward.targets", lambda targets: -targets),
    ("stages.1.model.appearance.patches", lambda patches: patches // 2),
    ("stages.1.model.appearance.kind", "derivatives"),
    ("stages.1.model.deformation.parents", lambda _: np.array([1, -1])),
    ("stages.1.model.deformation.regions", lambda regions: regions + np.array((0, 0, 1, 0))),
    ("stages.5.points", 5),
    ("stages.5.local", None),
    ("stages.5.layers", []),
    ("stages.5.layers.0.rectify", {"array": "model.mean_shape"}),
    ("stages.5.descriptors.side", 3),
    ("stages.5.descriptors.around", lambda around: around + 1),
    ("confidence.ruler.shortest", 0.0),
    ("head", "none"),
    ("outline", []),
]


@pytest.mark.parametrize(("path", "value"), FIELD_DAMAGE, ids=[path for path, _ in FIELD_DAMAGE])
def test_an_inconsistent_field_is_refused(path, value):
    description, arrays = with_field(path, value)
    with pytest.raises(DamagedModelError):
        unpack(description, arrays)


def test_interleaved_trees_are_refused():
    boxes = np.tile((0, 0, 1, 1), (4, 1))
    with pytest.raises(DamagedModelError, match="trees"):
        Springs(np.array([-1, -1, 0, 1]), boxes, boxes)


def test_endless_nesting_is_refused():
    with pytest.raises(DamagedModelError):
        unpack(reduce(lambda inner, _: [inner], range(5000), []), {})
