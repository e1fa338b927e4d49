"""Jobs among processes that are killed, and on disks that fill."""

import os
import resource
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from canthus.training.forks import usable_forks
from support.jobs import (
    ENDLESS,
    children,
    ended,
    in_stage,
    is_alive,
    job_when,
    stages,
    submit,
    upload,
    working,
)
from support.servers import CANTHUS, problem_detail, server_and_process, wait_for

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="These read /proc.")

THREE_STAGES = stages(200, 6000, 6000)


def versions(server):
    return [card["version"] for card in server.get("/v1/models/beetles").json()["versions"]]


def kill_with_descendants_watched(pid):
    """Kill one process, and check that those below it end by themselves."""
    below = [child for parent in (pid, *children(pid)) for child in children(parent)]
    assert below
    os.kill(pid, signal.SIGKILL)
    wait_for(lambda: not any(map(is_alive, below)), 5)


def test_a_job_outlives_its_worker_and_its_server(beetles, data_dir, tmp_path):
    with server_and_process(tmp_path / "log") as (server, process):
        job = submit(server, upload(server, beetles), THREE_STAGES)
        in_stage(server, job, "stage 2")
        first_step = {
            f: f.stat().st_mtime_ns for f in data_dir.glob("jobs/running/*/checkpoints/*")
        }
        kill_with_descendants_watched(*children(process.pid))
        before = in_stage(server, job, "stage 3")
        assert first_step
        assert first_step == {file: file.stat().st_mtime_ns for file in first_step}
        kill_with_descendants_watched(process.pid)
    with server_and_process(tmp_path / "log") as (server, _):
        assert server.get(f"/v1/jobs/{job}").json()["progress"] >= before["progress"]
        assert ended(server, job)["result"] == {"model": "beetles", "version": 1}
        assert versions(server) == [1]
    assert not list(data_dir.glob("jobs/running/*"))


def test_a_job_that_is_killed_in_every_stage_publishes_one_version(beetles, tmp_path):
    """The worker and the server die by turns, each time in a stage that has not yet seen it."""
    recipe = {"structured": {"samples": 2000}, "refinement": {"samples": 3000}}
    job, killed_in, finished = None, [], False
    while not finished:
        with server_and_process(tmp_path / "log") as (server, process):
            job = job or submit(server, upload(server, beetles), recipe, preset="fast")
            for victim in ("worker", "server"):
                now = job_when(
                    server,
                    job,
                    lambda job: job["finished"] or job["stage"] not in (None, *killed_in),
                )
                if finished := bool(now["finished"]):
                    assert now["result"] == {"model": "beetles", "version": 1}
                    assert versions(server) == [1]
                    break
                killed_in.append(now["stage"])
                os.kill(children(process.pid)[0] if victim == "worker" else process.pid, 9)
    # On a fast machine a brief stage can pass between two looks.
    assert {"c-TSM", "stage 1: structured"} < set(killed_in)
    assert len(killed_in) >= 5


def test_a_job_whose_worker_died_after_publishing_adds_no_second_version(server, beetles, store):
    job = submit(server, upload(server, beetles), ENDLESS)
    store.publish("beetles", store.load("face68").pipeline, {}, key=job)
    with working():
        assert ended(server, job)["result"] == {"model": "beetles", "version": 1}
    assert versions(server) == [1]


def test_a_second_worker_takes_a_job_only_once_the_first_is_dead(server, beetles, tmp_path):
    job, log = submit(server, upload(server, beetles), ENDLESS), tmp_path / "log"
    with working() as first, log.open("wb") as output:
        in_stage(server, job, "stage 2")
        with working(stderr=output) as second:
            wait_for(lambda: "waiting for jobs" in log.read_text())
            time.sleep(1.5)
            assert not children(second.pid)
            kill_with_descendants_watched(first.pid)
            wait_for(lambda: children(second.pid), 10)


def test_a_running_job_is_cancelled_within_two_seconds(server, beetles, data_dir):
    dataset = upload(server, beetles)
    with working() as worker:
        job = submit(server, dataset, ENDLESS)
        assert in_stage(server, job, "stage 2")["validation_error"] > 0
        problem_detail(server.delete(f"/v1/datasets/{dataset}"), 409)
        (attempt,) = children(worker.pid)
        began = time.monotonic()
        assert server.post(f"/v1/jobs/{job}/cancel").json()["state"] == "cancelled"
        wait_for(lambda: not is_alive(attempt) and not list(data_dir.glob("jobs/running/*")))
        assert time.monotonic() - began < 2
        assert ended(server, submit(server, dataset))["result"]["version"] == 1


def test_training_runs_at_idle_priority(server, beetles, monkeypatch):
    monkeypatch.delenv("CANTHUS_TRAINING_PRIORITY")
    with working() as worker:
        job_when(server, submit(server, upload(server, beetles), ENDLESS), lambda job: job["stage"])
        (attempt,) = children(worker.pid)
        threads = [int(path.name) for path in Path(f"/proc/{attempt}/task").iterdir()]
        assert set(map(os.sched_getscheduler, threads)) == {os.SCHED_IDLE}


def test_training_that_is_killed_again_and_again_fails_its_job(server, beetles):
    job, killed = submit(server, upload(server, beetles), ENDLESS), set()
    with working() as worker:
        for _ in range(3):
            wait_for(lambda: set(children(worker.pid)) - killed)
            (attempt,) = set(children(worker.pid)) - killed
            os.kill(attempt, signal.SIGKILL)
            killed.add(attempt)
        assert "memory" in ended(server, job)["error"]


@pytest.mark.skipif(usable_forks() < 2, reason="On one core nothing forks.")
def test_a_killed_fork_costs_only_an_attempt(server, beetles):
    job = submit(server, upload(server, beetles), ENDLESS)
    with working() as worker:
        in_stage(server, job, "stage 2")
        (attempt,) = children(worker.pid)
        wait_for(lambda: children(attempt))
        os.kill(children(attempt)[0], signal.SIGKILL)
        wait_for(lambda: set(children(worker.pid)) - {attempt}, 30)
        assert server.get(f"/v1/jobs/{job}").json()["state"] == "running"


def test_a_server_stops_though_a_job_is_being_watched(beetles, tmp_path):
    with server_and_process(tmp_path / "log", "--no-worker") as (server, process):
        job = submit(server, upload(server, beetles))
        assert not children(process.pid)
        with server.stream("GET", f"/v1/jobs/{job}/events") as stream:
            process.terminate()
            process.wait(10)
            assert b'"queued"' in stream.read()


def test_a_file_that_cannot_grow_fails_the_job_clearly(server, beetles):
    job = submit(server, upload(server, beetles))
    with working() as worker:
        resource.prlimit(worker.pid, resource.RLIMIT_FSIZE, (900_000, 900_000))
        assert "disk is full" in ended(server, job)["error"]
    problem_detail(server.get("/v1/models/beetles"), 404)


def test_a_disk_that_fills_under_the_database_too_fails_the_job_clearly(
    beetles, data_dir, tmp_path
):
    data_dir.mkdir()
    mounting = 'mount -t tmpfs -o size=80m tmpfs "$0" && exec "$@"'
    on_small_disk = ["unshare", "-rm", "sh", "-c", mounting, str(data_dir)]
    if not shutil.which("unshare") or subprocess.run([*on_small_disk, "true"]).returncode:
        pytest.skip("This system does not let a user mount a private tmpfs.")
    with server_and_process(tmp_path / "log", command=[*on_small_disk, *CANTHUS]) as started:
        server, process = started
        dataset = upload(server, beetles)
        job = submit(server, dataset, ENDLESS)
        in_stage(server, job, "stage 2")
        filler = Path(f"/proc/{process.pid}/root{data_dir}/filler")

        def fill():
            with filler.open("ab", buffering=0) as file:
                while file.write(bytes(2**20)) == 2**20:
                    pass

        fill()
        failed = ended(server, job)
        assert failed["state"] == "failed"
        assert "disk is full" in failed["error"]
        fill()
        problem_detail(server.post("/v1/datasets", content=beetles.read_bytes()), 503)
        problem_detail(server.post("/v1/jobs", json={"dataset": dataset, "model": "b"}), 503)
        filler.unlink()
        assert ended(server, submit(server, dataset))["result"]["version"] == 1
        assert len(server.get("/v1/datasets").json()["datasets"]) == 1
