"""The kernels index memory unchecked, so some of their tests run again with numba's checks on."""

import os
import subprocess
import sys
from pathlib import Path

CHECKED = (
    "test_warp_kernels.py",
    "test_lbp_kernels.py::test_codes_compare_eight_blocks_with_the_middle_one",
    "test_linear_kernels.py",
    "test_maxsum_kernels.py::test_best_places_equal_brute_force",
)


def test_kernels_stay_in_bounds(tmp_path):
    # Numba's cache does not tell checked code from unchecked, hence a folder of its own.
    settings = {"NUMBA_BOUNDSCHECK": "1", "NUMBA_OPT": "0", "NUMBA_CACHE_DIR": str(tmp_path)}
    run = subprocess.run(
        [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", *CHECKED],
        cwd=Path(__file__).parent,
        env=os.environ | settings,
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert run.returncode == 0, run.stdout + run.stderr
