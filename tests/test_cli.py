"""The `canthus` command, run as its users run it."""

import json
import os
import shutil
import signal
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

import pytest

from support.commands import run
from support.models import plain_pipeline
from support.servers import CANTHUS, serving_process, wait_for


@pytest.fixture(autouse=True)
def _two_versions(store):
    for seed in range(2):
        store.publish("wings", plain_pipeline(seed=seed), {"terms": "mine"})


def lines_of(done):
    return [json.loads(line) for line in done.stdout.splitlines()]


def test_detect_prints_what_http_answers(server, grace_hopper):
    done = run("detect", grace_hopper, "--model", "wings", "--box", "-5,9,200,200")
    answer = server.post(
        "/v1/detect?model=wings&box=-5,9,200,200", content=grace_hopper.read_bytes()
    )
    assert lines_of(done) == [{"path": str(grace_hopper)} | answer.json()]
    assert "100%" in done.stderr


def test_detect_walks_folders_in_order_and_goes_past_bad_files(grace_hopper, tmp_path):
    folder = tmp_path / "photos"
    (folder / "sub").mkdir(parents=True)
    good = [folder / f"sub/{index:02}.JPG" for index in range(12)]
    for path in good:
        shutil.copy(grace_hopper, path)
    for name in ("bad.png", "notes.txt", "._hidden.jpg"):
        (folder / name).write_text("text")
    done = run("detect", folder, tmp_path / "absent.jpg", "--model", "wings", status=1)
    bad, *found, absent = lines_of(done)
    assert [line["path"] for line in found if line["faces"]] == list(map(str, good))
    assert "not an image" in bad["error"]
    assert "No such file" in absent["error"]
    assert "bad.png" in done.stderr


@pytest.fixture
def many_photos(grace_hopper, astronaut, tmp_path):
    """Enough for two workers to be forks."""
    folder = tmp_path / "many"
    folder.mkdir()
    for index in range(200):
        (folder / f"{index:03}.jpg").symlink_to(grace_hopper if index % 7 else astronaut)
    return folder


def test_many_photos_give_the_same_on_one_core_and_on_several(many_photos, tmp_path):
    (many_photos / "020_bad.png").write_text("text")
    (many_photos / "090_gone.jpg").symlink_to(tmp_path / "absent.jpg")

    def outputs(threads):
        crops = tmp_path / "crops"
        shutil.rmtree(crops, ignore_errors=True)
        done = run("detect", many_photos, "--threads", threads, "--crops", crops, status=1)
        assert done.stderr.count("error:") == 2
        return lines_of(done), {file.name: file.read_bytes() for file in crops.iterdir()}

    lines, crops = outputs(2)
    assert (len(lines), len(crops)) == (202, 200)
    assert (lines, crops) == outputs(1)


def are_idle(pids):
    def times():
        return [Path(f"/proc/{pid}/stat").read_text().split()[13:15] for pid in pids]

    before = times()
    time.sleep(0.3)
    return times() == before


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux forks.")
@pytest.mark.parametrize("event", ["ctrl-c", "parent killed", "fork killed"])
def test_a_run_that_is_cut_short_leaves_no_process(many_photos, event):
    command = [*CANTHUS, "detect", many_photos, "--threads", "2"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    # A test run that a shell put in the background would pass on its deafness to Ctrl-C.
    listen = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    with subprocess.Popen(command, start_new_session=True, preexec_fn=listen, **pipes) as process:
        process.stdout.readline()  # The full pipe now holds the run back.
        forks = Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split()
        assert len(forks) == 2
        wait_for(lambda: are_idle(forks), 30)
        if event == "ctrl-c":
            os.killpg(process.pid, signal.SIGINT)
        else:
            os.kill(process.pid if event == "parent killed" else int(forks[0]), signal.SIGKILL)
        _, errors = process.communicate(timeout=30)  # The forks hold these pipes too.
    assert process.returncode != 0
    assert b"Traceback" not in errors
    assert (b"was killed" in errors) == (event == "fork killed")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--model", "nobody"], "no model named nobody"),
        (["--box", "1,2"], "four numbers"),
        (["--min-face", "0"], "min_face"),
        (["--threads", "0"], "CANTHUS_THREADS"),
        (["--yunet", "absent.onnx"], "absent.onnx"),
    ],
)
def test_a_bad_option_is_one_clear_error(grace_hopper, options, cause):
    done = run("detect", grace_hopper, *options, status=1)
    assert cause in done.stderr
    assert not done.stdout


def test_an_option_overrides_its_environment_variable(grace_hopper, monkeypatch):
    monkeypatch.setenv("CANTHUS_MODEL", "wings@2")
    assert lines_of(run("detect", grace_hopper))[0]["model"]["version"] == 2
    assert lines_of(run("detect", grace_hopper, "--model", "wings"))[0]["model"]["version"] == 1


def test_models_are_managed_from_the_command_line(store, tmp_path):
    run("models", "promote", "wings@2")
    assert ["wings", "2", "1,", "2", "3", "yours"] in map(
        str.split, run("models", "list").stdout.splitlines()
    )
    assert json.loads(run("models", "show", "wings").stdout) == store.card("wings@2")
    run("models", "export", "wings", tmp_path / "file")
    assert run("models", "import", tmp_path / "file", "--name", "copy").stdout == "copy@1\n"
    run("models", "delete", "wings@1")
    run("models", "delete", "wings", answer="n\n", status=1)
    assert store.versions("wings") == [2]
    run("models", "delete", "wings", "--yes")
    listed = json.loads(run("models", "list", "--json").stdout)
    assert [model["name"] for model in listed if not model["bundled"]] == ["copy"]


def test_serve_names_its_data_folder_and_follows_a_promotion(data_dir, grace_hopper, tmp_path):
    with serving_process(tmp_path / "log", "--model", "wings") as server:

        def version():
            answer = server.post("/v1/detect", content=grace_hopper.read_bytes())
            return answer.json()["model"]["version"]

        assert version() == 1
        run("models", "promote", "wings@2")
        wait_for(lambda: version() == 2, 5)
    assert str(data_dir) in (tmp_path / "log").read_text()
