"""The wheel holds all that it needs to serve and detect, away from the checkout."""

import json
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

from support.models import plain_pipeline
from support.servers import serving_process

ROOT = Path(__file__).parents[1]


def contents(folder):
    return {f.relative_to(folder): f.read_bytes() for f in folder.rglob("*") if f.is_file()}


def test_the_installed_wheel_serves_and_detects(tmp_path, store, grace_hopper):
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path]
    subprocess.run(build, cwd=ROOT, check=True)
    environment = tmp_path / "environment"
    venv.create(environment, symlinks=True)
    install = ["--python", environment / "bin/python", "install", "--no-deps", "--no-index"]
    subprocess.run([sys.executable, "-m", "pip", *install, *tmp_path.glob("*.whl")], check=True)
    (site,) = environment.glob("lib/*/site-packages")
    assert {path.name.split("-")[0] for path in site.iterdir()} == {"canthus"}
    assert contents(site / "canthus/model_store") == contents(ROOT / "model_store")

    # Borrows the libraries but not their .pth files, one of which leads to the checkout.
    (site / "libraries.pth").write_text(sysconfig.get_path("purelib"))
    command = [str(environment / "bin/canthus")]
    store.publish("wings", plain_pipeline(), {})
    with serving_process(tmp_path / "log", command=command) as server:
        names = [model["name"] for model in server.get("/v1/models").json()["models"]]
        assert set(names) == {"wings"} | {path.name for path in ROOT.glob("model_store/*/")}
        for name in names:
            answer = server.post(f"/v1/detect?model={name}", content=grace_hopper.read_bytes())
            detect = [*command, "detect", "--model", name, grace_hopper]
            line = json.loads(subprocess.check_output(detect, cwd=tmp_path))
            assert line["faces"] == answer.json()["faces"] != []
