"""Average precision, on examples small enough to work out."""

import numpy as np
import pytest

from canthus.datasets.dataset import Annotation
from canthus.pipeline.faces import Box
from canthus.training.evaluation.boxes import finding, judge, overlaps


def boxed(box, **fields):
    return Annotation(box, np.empty((0, 2)), np.empty(0, bool), **fields)


def square(x, side=50):
    return Box(x, 0, side, side)


def test_overlaps_are_intersection_over_union():
    others = [square(0), square(25), square(50), square(0, 25), Box(60, 60, 5, 5), Box(0, 0, 0, 0)]
    assert overlaps(square(0), others) == pytest.approx([1, 1 / 3, 0, 1 / 4, 0, 0])


def test_a_face_is_found_once_by_its_surest_result():
    results = [(square(0), 0.6), (square(20), 0.9), (square(130), 0.7)]
    faces = [boxed(box=square(0)), boxed(box=square(100))]
    assert judge(results, faces, 40) == ([(0.9, True), (0.7, False), (0.6, False)], 2)


def test_a_result_takes_the_free_face_that_it_overlaps_most():
    faces = [boxed(box=square(0)), boxed(box=square(25))]
    marks, _ = judge([(square(20), 0.9), (square(-10), 0.8)], faces, 40)
    assert marks == [(0.9, True), (0.8, True)]


def test_ignored_and_small_faces_count_neither_way():
    faces = [boxed(box=square(0), ignore=True), boxed(box=square(100, 35))]
    results = [(square(0), 0.9), (square(100, 45), 0.8), (square(200, 30), 0.7), (square(300), 0.6)]
    assert judge(results, faces, 40) == ([(0.6, False)], 0)


def test_a_result_on_an_image_without_faces_is_false():
    assert judge([(square(0), 0.5)], [], 40) == ([(0.5, False)], 0)


def test_precision_is_ranked_across_images_and_takes_its_envelope():
    images = [([(0.9, True), (0.6, True)], 3), ([(0.8, False), (0.7, False), (0.4, True)], 1)]
    # The true results have precisions 1, 2/4 and 3/5, and the last lifts the one before it.
    expected = 100 * (1 + 3 / 5 + 3 / 5) / 4
    assert finding(images, 0.6) == pytest.approx((expected, 50, 1, 4))


@pytest.mark.parametrize(
    ("images", "expected"),
    [
        ([([(0.9, True), (0.8, True), (0.1, False)], 2)], (100, 100, 0, 2)),
        ([([], 3)], (0, 0, 0, 3)),
        ([([(0.9, False)], 0), ([], 0)], (0, 0, 0.5, 0)),
        ([], (0, 0, 0, 0)),
    ],
)
def test_the_extremes(images, expected):
    assert finding(images, 0.5) == expected
