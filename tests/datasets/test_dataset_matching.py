import numpy as np
import pytest

from canthus.datasets.dataset import Annotation, Dataset, Photo
from canthus.datasets.matching import match_points
from canthus.errors import InvalidInputError

NAMES = ["ear_r", "eye_r", "lip_r", "nose", "chin", "lip_l", "eye_l", "ear_l"]
MEAN = np.array([(-5, 0), (-2, -2), (-1, 3), (0, 1), (0, 6), (1, 3), (2, -2), (5, 0)], dtype=float)
NUMBERS = [str(n) for n in range(8)]
IN_ORDER = [(n, n) for n in range(8)]


def dataset(names, shape=MEAN, masks=None):
    """Noisy copies of `shape` at any place, size and angle."""
    random = np.random.default_rng(0)
    annotations = []
    for index in range(30):
        z = (shape + random.normal(0, 0.2, shape.shape)) @ (1, 1j)
        z = z * random.uniform(5, 20) * np.exp(1j * random.uniform(0, 6)) + random.uniform(0, 500)
        labelled = np.ones(len(shape), bool) if masks is None else masks[index % len(masks)]
        annotations.append(Annotation(None, np.c_[z.real, z.imag] * labelled[:, None], labelled))
    return Dataset("set", tuple(names), (Photo("a.png", 9, 9, "", tuple(annotations), bytes),))


def test_a_map_comes_first():
    given = {"nose": "chin", "ear_r": "eye_r"}
    assert match_points(NAMES, MEAN, dataset(NAMES), given) == [(0, 1), (3, 4)]


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"tail": "0"}, "not a point of the model"),
        ({"nose": "9"}, "not a point of the dataset"),
        ({"nose": "0", "chin": "0"}, "two of the model's points"),
    ],
)
def test_a_wrong_map_is_refused(given, cause):
    with pytest.raises(InvalidInputError, match=cause):
        match_points(NAMES, MEAN, dataset(NUMBERS), given)


def test_names_match_in_any_order_and_in_part():
    assert match_points(NAMES, MEAN, dataset(NAMES[::-1]), None) == [(n, 7 - n) for n in range(8)]
    partly = dataset(["chin", "tail", "nose"], MEAN[:3])
    assert match_points(NAMES, MEAN, partly, None) == [(3, 2), (4, 0)]


@pytest.mark.parametrize("model_names", [NAMES, NUMBERS, [str(n + 1) for n in range(8)]])
def test_numbers_match_by_position_when_shapes_agree(model_names):
    assert match_points(model_names, MEAN, dataset(NUMBERS), None) == IN_ORDER


def test_one_shared_name_does_not_hide_a_match_by_position():
    assert match_points(NAMES, MEAN, dataset(["a", "b", "c", "nose", *"efgh"]), None) == IN_ORDER


def test_objects_labelled_on_one_side_match_by_position():
    sides = [MEAN[:, 0] <= 0, MEAN[:, 0] >= 0]
    for masks in (sides, sides[:1]):
        assert match_points(NAMES, MEAN, dataset(NUMBERS, masks=masks), None) == IN_ORDER


@pytest.mark.parametrize("model_names", [NAMES, NUMBERS])
@pytest.mark.parametrize(
    "order", [[7, 6, 5, 3, 4, 2, 1, 0], [0, 1, 5, 3, 4, 2, 6, 7], [1, 2, 3, 4, 5, 6, 7, 0]]
)
def test_another_arrangement_is_refused(model_names, order):
    with pytest.raises(InvalidInputError, match="mean shapes disagree"):
        match_points(model_names, MEAN, dataset(NUMBERS, MEAN[order]), None)


def test_other_counts_and_no_landmarks_are_refused():
    with pytest.raises(InvalidInputError, match="8 points and the dataset 5"):
        match_points(NAMES, MEAN, dataset(NUMBERS[:5], MEAN[:5]), None)
    with pytest.raises(InvalidInputError, match="has no landmarks"):
        match_points(NAMES, MEAN, dataset([], MEAN[:0]), None)
