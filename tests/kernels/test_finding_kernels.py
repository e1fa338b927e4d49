"""The pyramid's tiles, a verifier's corrections, and the kernels' cache."""

from pathlib import Path

import numpy as np
import pytest

from canthus.kernels import finding
from canthus.pipeline.finding import Candidates
from canthus.pipeline.finding.verifier import Verifier
from canthus.pipeline.layers import Convolution
from canthus.pipeline.mipmap import Mipmap, Window

IMAGE = Mipmap(np.zeros((9, 9), np.uint8))


def constant(*outputs):
    layer = Convolution.of(np.zeros((16, 16, 1, 5)), np.array(outputs), 1, rectify=False)
    return Verifier(16, (layer,), 0.0)


@pytest.mark.parametrize("turn", [1 + 0j, 1j, -1 + 0j, -1j])
@pytest.mark.parametrize("size", [1 + 1j, 640 + 480j, 90 + 3000j])
def test_every_window_on_the_image_lies_whole_in_some_tile(size, turn):
    origins, steps, pixels = finding.tiling(size, turn, np.array([1.7]), (3.0, 8.5, 4, 7, 14)).T
    np.testing.assert_allclose(steps, 1.7 * turn)
    assert max(pixels.real.max(), pixels.imag.max()) <= 4 * finding.TILE + 14
    for x, y in np.random.default_rng(0).random((300, 2)):
        inside = (complex(x * (size.real - 1), y * (size.imag - 1)) - origins) / steps
        beyond = pixels - inside
        assert np.min([inside.real, inside.imag, beyond.real, beyond.imag], axis=0).max() >= 11


def test_a_verifier_moves_a_window_in_its_own_axes_within_limits():
    start = Window(100 + 50j, 20j)
    window, score = constant(7, 0.5, -0.25, np.log(2), 0.5).look(IMAGE, start)
    assert (*window, score) == pytest.approx((105 + 60j, 40j * np.exp(0.5j), 7))
    window, score = constant(-3, 9, -9, 1e9, -4).look(IMAGE, start)
    assert (*window, score) == pytest.approx((120 + 70j, 20j * np.exp(1 - 1j), -3))


def test_sifting_skips_weak_windows_copies_and_those_on_a_sure_face():
    centres, axes = np.array([0j, 1, 25, 500, 900, 10]), np.array([100, 100, 60, 100, 100, 20j])
    found, verifier = Candidates(centres, axes, np.arange(6.0, 0, -1)), constant(5, 0, 0, 0, 0)
    assert verifier.sift(IMAGE, found, 2).centres.tolist() == [0, 25, 500]
    assert verifier.sift(IMAGE, found, 0, sure=4).centres.tolist() == [0, 500, 900, 10]
    assert verifier.sift(IMAGE, found, 2, known=found.only([3])).centres.tolist() == [0, 25]


def test_a_second_look_spares_the_sure_windows():
    found = Candidates(np.array([0j, 500]), np.array([100 + 0j, 100]), np.array([6.0, 3]))
    again = constant(5, 0.1, 0, 0, 0).sift(IMAGE, found, 0, sure=4, again=True)
    assert again.scores.tolist() == pytest.approx([6, 5])
    assert again.centres.tolist() == pytest.approx([0, 510], rel=1e-4)


def test_editing_any_kernel_outdates_the_cache_of_all():
    newest = max(file.stat().st_mtime for file in Path(finding.__file__).parent.glob("*.py"))
    assert newest in finding.scan._cache._cache_file._source_stamp
