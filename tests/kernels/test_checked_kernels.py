"""The kernels again, compiled in other ways: with bounds checks on, and for other CPUs."""

import json
import os
import platform
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from canthus.kernels.simd import FEATURES
from support.commands import run

CHECKED = (
    "test_warp_kernels.py",
    "test_lbp_kernels.py::test_codes_compare_eight_blocks_with_the_middle_one",
    "test_linear_kernels.py",
    "test_maxsum_kernels.py::test_best_places_equal_brute_force",
    "../pipeline/test_odd_input.py",
)
CPUS = {
    "x86-64": "",
    "haswell": "+avx,+avx2,+fma",
    "skylake-avx512": "+avx,+avx2,+fma,+avx512f,+avx512bw,+avx512vl,+avx512dq",
}


def test_kernels_stay_in_bounds(tmp_path):
    # Numba's cache does not tell checked code from unchecked, hence a folder of its own.
    settings = {"NUMBA_BOUNDSCHECK": "1", "NUMBA_OPT": "1", "NUMBA_CACHE_DIR": str(tmp_path)}
    checked = subprocess.run(
        [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", *CHECKED],
        cwd=Path(__file__).parent,
        env=os.environ | settings,
        capture_output=True,
        text=True,
    )
    assert checked.returncode == 0, checked.stdout + checked.stderr


@pytest.mark.parametrize("cpu", CPUS)
def test_other_cpus_give_the_same_answers(cpu, astronaut, grace_hopper, monkeypatch):
    needed = {feature[1:] for feature in CPUS[cpu].split(",") if feature}
    if platform.machine() != "x86_64" or not needed <= FEATURES:
        pytest.skip("This CPU cannot run that one's code.")

    def answers():
        runs = (run("detect", astronaut, grace_hopper, "--model", m) for m in ("face68", "face7"))
        lines = [json.loads(line) for done in runs for line in done.stdout.splitlines()]
        return [face for line in lines for face in line["faces"]]

    own = answers()
    # The same cache folder, as on a volume that moves to another machine.
    monkeypatch.setenv("NUMBA_CPU_NAME", cpu)
    monkeypatch.setenv("NUMBA_CPU_FEATURES", CPUS[cpu])
    for face, other in zip(own, answers(), strict=True):
        assert other["score"] == pytest.approx(face["score"], abs=0.005)
        gaps = [
            np.hypot(a["x"] - b["x"], a["y"] - b["y"])
            for a, b in zip(face["landmarks"], other["landmarks"], strict=True)
        ]
        assert np.mean(gaps) < 0.005 * face["box"]["height"]
