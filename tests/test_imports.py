"""Imports run one way, and detecting loads no web, job or training library."""

import ast
import subprocess
import sys
from pathlib import Path

import pytest

import canthus
from canthus.store.models import ModelStore
from support.models import plain_pipeline

PACKAGE = Path(canthus.__file__).parent
# A part may import the parts before it, and none after it.
LAYERS = [
    "errors", "arrays", "cores", "kernels", "pipeline", "datasets", "training", "store",
    "answers", "settings", "logs", "jobs", "server", "cli", "__main__",
]  # fmt: skip
HEAVY = {"fastapi", "starlette", "uvicorn", "dbos", "sqlalchemy", "sklearn", "torch"} | {
    f"canthus.{part}" for part in ("server", "jobs", "training")
}


def parts_imported_by(file):
    for node in ast.walk(ast.parse(file.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            names = [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, f"{file} has a relative import."
            names = [f"{node.module}.{alias.name}" for alias in node.names]
        else:
            continue
        yield from (name.split(".")[1] for name in names if name.startswith("canthus."))


def modules_after(code, *arguments):
    report = "import atexit, sys; atexit.register(lambda: print('\\n', *sys.modules))"
    command = [sys.executable, "-c", f"{report}; {code}", *map(str, arguments)]
    return set(subprocess.check_output(command, text=True).splitlines()[-1].split())


def test_imports_run_one_way():
    for file in set(PACKAGE.rglob("*.py")) - {PACKAGE / "__init__.py"}:
        layer = LAYERS.index(file.relative_to(PACKAGE).parts[0].removesuffix(".py"))
        upward = set(parts_imported_by(file)) & set(LAYERS[layer + 1 :])
        assert not upward, f"{file} imports {upward}."


def test_importing_the_package_is_light():
    assert not modules_after("import canthus") & (HEAVY | {"cv2", "pydantic", "typer", "rich"})


@pytest.mark.parametrize(
    "code",
    [
        "import canthus; canthus.load(sys.argv[3]).detect(sys.argv[4])",
        "from canthus.cli import main; main()",
    ],
)
def test_detecting_loads_no_web_job_or_training_library(store, data_dir, grace_hopper, code):
    store.publish("wings", plain_pipeline(), {})
    for name in ModelStore(data_dir).names():
        assert not modules_after(code, "detect", "--model", name, grace_hopper) & HEAVY


def test_serving_datasets_and_jobs_loads_no_training_library(beetles):
    code = (
        "from pathlib import Path; from canthus.settings import Settings;"
        "from canthus.server.app import create_app; from canthus.jobs.job import JobRequest;"
        "services = create_app(Settings()).state.services; assert 'dbos' not in sys.modules;"
        "dataset = services.datasets.add(Path(sys.argv[1])).id;"
        "services.jobs.submit(JobRequest(dataset=dataset, model='beetles'))"
    )
    # Numba itself imports the bare scipy package, to check its version.
    training = {"sklearn", "scipy.optimize", "cv2", "torch", "canthus.training.trainer"}
    assert not modules_after(code, beetles) & training
