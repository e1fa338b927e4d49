"""Several servers and workers on a real Postgres and a real S3 server, and their faults."""

import json
import signal
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path
from uuid import uuid4

import httpx
import pytest

import canthus
from canthus.datasets.limits import DEFAULT_LIMITS
from canthus.store.bucket import Bucket
from canthus.store.datasets import DatasetStore
from canthus.store.models import ModelStore
from support.commands import run
from support.jobs import (
    ENDLESS,
    children,
    ended,
    in_stage,
    job_when,
    stages,
    submit,
    upload,
    working,
)
from support.models import plain_pipeline
from support.servers import metrics_of, problem_detail, serving_process, wait_for
from support.services import S3, Postgres

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="These read /proc.")

LONG = stages(200, 30_000, 30_000)
TIMEOUT = 4


@pytest.fixture(scope="module")
def services():
    # Not under pytest's folder, which Postgres's user could not enter.
    with tempfile.TemporaryDirectory() as name, pytest.MonkeyPatch.context() as patch:
        Path(name).chmod(0o755)
        postgres, s3 = Postgres(Path(name) / "postgres"), S3(Path(name) / "s3")
        patch.setenv("AWS_ENDPOINT_URL", s3.endpoint)
        patch.setenv("AWS_ACCESS_KEY_ID", "canthus")
        patch.setenv("AWS_SECRET_ACCESS_KEY", "hunter3")
        with ExitStack() as stack:
            for service in (postgres, s3):
                stack.callback(service.stop)
                service.start()
            yield postgres, s3


@pytest.fixture
def home(services, monkeypatch):
    url = f"s3://canthus/{uuid4().hex}"
    monkeypatch.setenv("CANTHUS_STORE_URL", url)
    monkeypatch.setenv("CANTHUS_DATABASE_URL", services[0].url)
    monkeypatch.setenv("CANTHUS_WORKER_TIMEOUT_SECONDS", str(TIMEOUT))
    return url


@pytest.fixture
def machines(home, tmp_path):
    """Starts servers and workers that share no folder, as on machines of their own."""
    with ExitStack() as stack:

        class Machines:
            def server(self, name):
                options = "--no-worker", "--data-dir", str(tmp_path / name)
                return stack.enter_context(serving_process(tmp_path / f"{name}.log", *options))

            def worker(self, name):
                log = tmp_path / f"{name}.log"
                output = stack.enter_context(log.open("wb"))
                worker = stack.enter_context(working("--data-dir", tmp_path / name, stderr=output))
                wait_for(lambda: "waiting for jobs" in log.read_text() or worker.poll() is not None)
                assert worker.poll() is None, log.read_text()
                return worker

        yield Machines()


@contextmanager
def detecting(servers, image):
    """Keep detecting on each server throughout the block, and demand that every answer is right."""
    stop = threading.Event()

    def watch(server):
        count = 0
        with httpx.Client(base_url=server.base_url, trust_env=False, timeout=10) as client:
            expected = client.post("/v1/detect", content=image).json()
            assert len(expected["faces"]) == 1
            while not stop.wait(0.1):
                query = "?model=face68@1" if count % 2 else ""
                assert client.post(f"/v1/detect{query}", content=image).json() == expected
                assert client.get("/readyz").status_code == 200
                count += 1
        return count

    with ThreadPoolExecutor() as pool:
        watchers = [pool.submit(watch, server) for server in servers]
        try:
            yield
        finally:
            stop.set()
        assert min(watcher.result() for watcher in watchers) > 50


def test_two_servers_and_two_workers_survive_every_fault(
    services, home, machines, beetles, grace_hopper, tmp_path
):
    postgres, s3 = services
    one, other = machines.server("one"), machines.server("other")
    workers = [machines.worker("first"), machines.worker("second")]
    dataset, image = upload(one, beetles), grace_hopper.read_bytes()
    with detecting((one, other), image):
        killed = submit(other, dataset, LONG, model="killed")
        in_stage(one, killed, "stage 2")
        (owner,) = [worker for worker in workers if children(worker.pid)]
        wait_for(lambda: Bucket(home, "jobs/running").files(killed), 10)
        owner.kill()
        assert ended(one, killed)["result"] == {"model": "killed", "version": 1}
        machines.worker("third")

        jobs = {name: submit(one, dataset, LONG, model=name) for name in ("a", "b", "c")}
        in_stage(other, jobs["a"], "stage 2")
        postgres.stop()
        assert "database" in problem_detail(one.get("/v1/jobs"), 503)
        assert metrics_of(other)["canthus_database_up"] == 0
        time.sleep(TIMEOUT + 1)
        postgres.start()

        in_stage(one, jobs["c"], "stage 2")
        s3.process.send_signal(signal.SIGSTOP)  # It hangs, and then it is gone.
        time.sleep(3)
        s3.stop()
        job_when(other, jobs["c"], lambda job: job["stage"] == "waiting for the store")
        refused = one.get("/v1/datasets")
        assert "store" in problem_detail(refused, 503)
        assert refused.headers["retry-after"]
        s3.start()
        for name, job in jobs.items():
            assert ended(other, job)["result"] == {"model": name, "version": 1}

    for name in ("killed", *jobs):
        assert ModelStore(home).versions(name) == [1]
        assert other.post(f"/v1/detect?model={name}", content=image).status_code == 200
    assert metrics_of(one)['canthus_jobs{state="succeeded"}'] == 4
    assert not [
        name for name in (killed, *jobs.values()) if Bucket(home, "jobs/running").files(name)
    ]
    logs = [log.read_text() for log in tmp_path.glob("*.log")]
    # The restart of the database made no live worker look dead.
    assert sum(log.count("Taking over") for log in logs) == 1
    assert not any("hunter" in log for log in logs)
    assert all(json.loads(line)["message"] for log in logs for line in log.splitlines())


def test_a_promotion_and_the_generated_key_reach_every_server(home, machines, grace_hopper):
    store, image = ModelStore(home), grace_hopper.read_bytes()
    for seed in range(2):
        store.publish("wings", plain_pipeline(seed=seed), {})
    one, other = machines.server("one"), machines.server("other")

    def version():
        return other.post("/v1/detect?model=wings", content=image).json()["model"]["version"]

    assert version() == 1
    one.put("/v1/models/wings/current", json={"version": 2})
    wait_for(lambda: version() == 2, 5)
    assert canthus.load("wings").version == 2

    proxied = {"X-Forwarded-For": "192.0.2.1"}
    problem_detail(one.get("/v1/models", headers=proxied), 401)
    proxied["Authorization"] = f"Bearer {run('key').stdout.strip()}"
    assert [s.get("/v1/models", headers=proxied).status_code for s in (one, other)] == [200, 200]
    problem_detail(one.get("/v1/jobs/%00"), 404)


def test_a_worker_that_was_frozen_gives_way_and_one_that_is_stopped_hands_back(machines, beetles):
    server, frozen = machines.server("one"), machines.worker("frozen")
    job = submit(server, upload(server, beetles), ENDLESS)
    in_stage(server, job, "stage 2")
    frozen.send_signal(signal.SIGSTOP)
    second = machines.worker("second")
    wait_for(lambda: children(second.pid), 30)
    frozen.send_signal(signal.SIGCONT)
    wait_for(lambda: not children(frozen.pid), 10)
    second.terminate()
    assert second.wait(10) == 0
    wait_for(lambda: children(frozen.pid), 10)
    assert server.post(f"/v1/jobs/{job}/cancel").json()["state"] == "cancelled"


def test_publishers_that_race_on_s3_get_a_number_each(home):
    def publish(seed):
        return ModelStore(home).publish("wings", plain_pipeline(seed=seed), {})

    with ThreadPoolExecutor(8) as pool:
        assert sorted(pool.map(publish, range(16))) == list(range(1, 17))
    assert len({ModelStore(home).card(f"wings@{n}")["checksum"] for n in range(1, 17)}) == 16


def test_a_sweep_spares_another_machines_upload_and_a_deletion_leaves_nothing(
    home, beetles, data_dir
):
    datasets, bucket = DatasetStore(data_dir, DEFAULT_LIMITS, home), Bucket(home, "datasets")
    added = datasets.add(beetles).id
    bucket.create(f"{'a' * 16}/dataset.zip", b"PK")
    datasets.sweep()
    assert bucket.files("a" * 16)
    assert datasets.open(added).photos[-1].grey().size
    datasets.delete(added)
    assert not bucket.files(added)


def test_wrong_credentials_stop_a_server_with_the_cause(home, monkeypatch):
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "hunter4")
    message = run("serve", "--port", "0", status=1).stderr
    assert "The store cannot be written" in message
    assert "hunter" not in message
