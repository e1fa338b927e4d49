"""`canthus datasets`, `train` and `evaluate`."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

from canthus.store.models import ModelStore
from drawn import NAMES
from support.commands import run
from support.jobs import QUICK

SETTINGS = [f"--set={field}={json.dumps(value)}" for field, value in QUICK.items()]
RECIPE = """
data = [{ dataset = "beetles", kept_back = 0.3 }]
test = [{ dataset = "beetles" }, { dataset = "beetles", boxes_given = true }]
stages = [{ kind = "refinement", resolution = 32, samples = 200 }]
"""


def test_a_folder_is_stored_trained_on_evaluated_and_deleted(beetles, data_dir, tmp_path):
    folder = tmp_path / "[red]beetles"
    shutil.unpack_archive(beetles, folder)
    (folder / "notes.doc").touch()
    added = run("datasets", "add", folder)
    dataset = added.stdout.strip()
    assert "notes.doc: Left out" in added.stderr
    assert "[red]beetles" in run("datasets", "list").stdout
    assert json.loads(run("datasets", "show", dataset).stdout)["images"] == 30

    trained = run("train", dataset, "--model", "beetles", "--no-bundled-weights", *SETTINGS)
    assert trained.stdout == "beetles@1\n"
    assert "validation error" in trained.stderr
    drawing = ModelStore(data_dir).card("beetles")["report"]["worst"][0]["drawing"]
    assert (data_dir / "datasets" / dataset / Path(drawing).name).exists()

    figures = json.loads(run("evaluate", folder, "--model", "beetles").stdout)
    assert (figures["objects"], list(figures["point_errors"])) == (30, NAMES)
    pairs = ["--map=head=head", "--map=tail=tail"]
    mapped = json.loads(run("evaluate", dataset, "--model", "beetles", "--boxes", *pairs).stdout)
    assert list(mapped["point_errors"]) == ["head", "tail"]

    run("datasets", "delete", dataset)
    assert not list(data_dir.glob("datasets/*"))


def test_a_recipe_is_bundled_with_its_figures_and_leaves_the_data_folder_alone(
    beetles, data_dir, tmp_path
):

    (tmp_path / "recipe.toml").write_text(RECIPE)
    # The real model_store must stay as it is.
    script = (
        "import sys, pathlib, canthus.store.bundled as b, canthus.store.models as m;"
        "folder = pathlib.Path(sys.argv.pop());"
        "b.bundled_folder = m.bundled_folder = lambda: folder;"
        "from canthus.cli import main; main()"
    )
    arguments = ["train", beetles.parent, "--recipe", "recipe.toml", "--model", "face7", "--bundle"]
    command = [sys.executable, "-c", script, *arguments, "--checkpoints", "steps", "bundled"]
    assert subprocess.check_output(command, cwd=tmp_path, text=True) == "face7@1\n"
    accuracy = json.loads((tmp_path / "bundled/face7/1.json").read_text())["accuracy"]
    assert list(accuracy) == ["validation", "beetles", "beetles, boxes given"]
    assert "point_errors" not in accuracy["beetles"]
    assert list((tmp_path / "steps").iterdir())
    assert not data_dir.exists()


def test_mistakes_are_named_before_any_training(tmp_path):
    recipe = tmp_path / "recipe.toml"
    recipe.write_text(RECIPE)
    for options, status, cause in [
        (["--set", "seed"], 2, "no = sign"),
        (["--set", "colour=3"], 1, "colour"),
        (["--bundle"], 2, "needs --recipe"),
        (["--recipe", recipe, "--preset", "fast"], 2, "every choice"),
        (["--recipe", recipe], 1, "needs beetles.zip"),
    ]:
        assert cause in run("train", tmp_path, "--model", "b", *options, status=status).stderr
