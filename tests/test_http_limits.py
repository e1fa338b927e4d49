"""Limits, overload, metrics and stopping."""

import io
import json
import re
import resource
import select
import socket
import struct
import sys
import threading
import zipfile
import zlib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cv2
import httpx
import numpy as np
import pytest

from canthus.pipeline.images import read_grey
from canthus.pipeline.pipeline import Pipeline
from support.jobs import ENDLESS, ended, in_stage, stages, submit, upload, working
from support.models import plain_pipeline
from support.servers import metrics_of, problem_detail, server_and_process, socket_to, wait_for

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="It reads /proc.")


@pytest.fixture
def jpeg(grace_hopper):
    return grace_hopper.read_bytes()


@pytest.fixture
def hold_detections(monkeypatch):
    """Returns a function after which detections wait, until the event that it returns is set."""
    release, answer = threading.Event(), Pipeline.answer

    def hold():
        monkeypatch.setattr(Pipeline, "answer", lambda *call: release.wait() and answer(*call))
        return release

    yield hold
    release.set()


def begun(server, length, path="/v1/detect"):
    """A connection that has sent a request's head, and none of its body."""
    connection = socket.create_connection(("127.0.0.1", server.base_url.port), timeout=20)
    head = f"POST {path} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {length}\r\n\r\n"
    connection.sendall(head.encode())
    return connection


def test_the_queue_takes_its_share_sheds_the_rest_and_recovers(start_server, hold_detections, jpeg):
    server = start_server(threads=1)
    release = hold_detections()
    with ThreadPoolExecutor(80) as pool:
        answers = [pool.submit(server.post, "/v1/detect", content=jpeg) for _ in range(80)]
        wait_for(lambda: sum(answer.done() for answer in answers) == 80 - 65, 30)
        for refused in (answer.result() for answer in answers if answer.done()):
            assert "busy" in problem_detail(refused, 503)
            assert refused.headers["retry-after"] == "1"
        assert metrics_of(server)["canthus_detections_waiting"] == 64
        assert server.get("/readyz").is_success
        release.set()
        assert sum(answer.result().is_success for answer in answers) == 65
    assert server.post("/v1/detect", content=jpeg).is_success
    assert metrics_of(server)["canthus_detections_waiting"] == 0


def test_a_lone_callers_large_photo_after_small_ones_keeps_no_probe_waiting(
    server, hold_detections, jpeg
):
    large = cv2.imencode(".png", cv2.resize(read_grey(jpeg), (2000, 2000)))[1].tobytes()
    assert len({server.post("/v1/detect", content=jpeg).content for _ in range(5)}) == 1
    release = hold_detections()
    with (
        ThreadPoolExecutor() as pool,
        httpx.Client(base_url=server.base_url, trust_env=False) as other,
    ):
        answer = pool.submit(server.post, "/v1/detect", content=large)
        wait_for(lambda: metrics_of(other)["canthus_detections_running"] == 1, 10)
        release.set()
        assert answer.result().json()["image"]["width"] == 2000


def test_bodies_share_a_budget_and_a_stalled_one_gives_its_share_back(start_server, jpeg):
    server = start_server(max_buffered_bytes=len(jpeg) + 100, max_silence_seconds=2)
    with begun(server, 9999) as stalled:
        stalled.sendall(bytes(5000))
        for _ in range(3):  # By then the server has read what was sent.
            server.get("/healthz")
        assert "memory" in problem_detail(server.post("/v1/detect", content=jpeg), 503)
        assert b" 408 " in stalled.recv(99)
    assert server.post("/v1/detect", content=jpeg + bytes(999)).is_success


def test_a_head_that_is_endless_or_stalls_and_a_body_that_trickles_are_cut_off(start_server):
    server = start_server(max_silence_seconds=1)
    address = "127.0.0.1", server.base_url.port
    with socket.create_connection(address, timeout=20) as endless:
        endless.sendall(b"GET /healthz HTTP/1.1\r\nX: " + b"a" * 400_000)
        assert b" 431 " in endless.recv(99)
    with socket.create_connection(address, timeout=20) as stalled:
        stalled.sendall(b"GET /healthz HTTP/1.1\r\nHo")
        assert stalled.recv(99) == b""
    with begun(server, 9999) as trickling:
        wait_for(lambda: trickling.send(b"a") and select.select([trickling], [], [], 0.2)[0], 20)
        assert b" 408 " in trickling.recv(99)


def test_an_unread_answer_counts_against_the_budget_until_it_is_given_up(start_server, jpeg):
    server = start_server(max_buffered_bytes=10**6, max_silence_seconds=0.5)
    noise = np.random.default_rng(0).integers(0, 256, (2500, 2500, 3), np.uint8)
    photo = cv2.imencode(".jpg", noise)[1].tobytes()
    with begun(server, len(photo), "/v1/draw?format=png") as unread:
        unread.sendall(photo)
        assert select.select([unread], [], [], 60)[0]
        problem_detail(server.post("/v1/detect", content=jpeg), 503)
        wait_for(lambda: server.post("/v1/detect", content=jpeg).is_success, 30)


def test_the_other_limits_can_be_set(start_server, beetles, jpeg):
    server = start_server(
        smallest_min_face=60,
        max_queued_jobs=1,
        max_job_samples=1000,
        max_batch_images=2,
        max_crop_pixels=100**2,
        max_streams=1,
    )
    assert "60 or more" in problem_detail(server.post("/v1/detect?min_face=59", content=jpeg), 422)
    assert server.post("/v1/detect", content=jpeg).is_success
    three = server.post("/v1/detect/batch", files=[("image", jpeg)] * 3)
    assert "limit is 2" in problem_detail(three, 413)
    assert "10,000 pixels" in problem_detail(server.post("/v1/crops", content=jpeg), 413)
    with socket_to(server) as first:
        first.send(jpeg)
        first.recv()
        with socket_to(server) as second:
            assert json.loads(second.recv())["status"] == 503

    body = {"dataset": upload(server, beetles), "model": "a"}
    large = server.post("/v1/jobs", json=body | {"recipe": stages(1001)})
    assert "limit is 1,000" in problem_detail(large, 413)
    job = submit(server, body["dataset"])
    full = server.post("/v1/jobs", json=body)
    assert "queue is full" in problem_detail(full, 429)
    assert full.headers["retry-after"]
    server.post(f"/v1/jobs/{job}/cancel")
    assert server.post("/v1/jobs", json=body).status_code == 202


def test_a_job_fails_once_its_time_is_up(server, beetles, monkeypatch):
    monkeypatch.setenv("CANTHUS_MAX_JOB_SECONDS", "1")
    with working():
        job = ended(server, submit(server, upload(server, beetles), ENDLESS))
    assert "limit of 1 seconds" in job["error"]


def test_loaded_models_crowd_each_other_out_but_not_the_default(start_server, store, jpeg):
    for name in "abc":
        store.publish(name, plain_pipeline(), {})
    server = start_server(max_loaded_models=2)
    for name in "abca":
        assert server.post(f"/v1/detect?model={name}", content=jpeg).json()["model"]["name"] == name
    assert metrics_of(server)["canthus_loaded_models"] == 2


def test_metrics_count_stages_faces_and_jobs_but_no_callers_text(server, beetles, jpeg):
    server.post("/v1/detect?box=0,0,9,9&box=0,0,50,50", content=jpeg)
    server.get("/v1/models/mine")
    server.get("/nowhere")
    submit(server, upload(server, beetles))
    metrics = metrics_of(server)
    assert (metrics["canthus_images_total"], metrics["canthus_faces_total"]) == (1, 2)
    for stage in ("queue", "decode", "landmarks", "encode"):
        assert metrics[f'canthus_stage_seconds_count{{stage="{stage}"}}'] == 1
    assert metrics['canthus_requests_total{call="detect",status="200"}'] == 1
    assert metrics['canthus_requests_total{call="other",status="404"}'] == 1
    assert metrics['canthus_jobs{state="queued"}'] == 1
    assert not re.search("mine|nowhere", " ".join(metrics))


def test_every_answer_has_a_request_id_of_its_own(server):
    answers = [server.get(path, headers={"X-Request-ID": "a b"}) for path in ("/healthz", "/no")]
    assert len({answer.headers["x-request-id"] for answer in answers} - {"a b"}) == 2


def test_sigterm_finishes_a_request_in_flight_and_hands_the_job_back(beetles, jpeg, tmp_path):
    with server_and_process(tmp_path / "log") as (server, process):
        job = submit(server, upload(server, beetles), ENDLESS)
        in_stage(server, job, "stage 2")
        with begun(server, len(jpeg)) as connection:
            connection.sendall(jpeg[:100])
            server.get("/healthz")
            process.terminate()
            wait_for(lambda: "Shutting down" in (tmp_path / "log").read_text(), 10)
            connection.sendall(jpeg[100:])
            assert b" 200 " in connection.recv(99)
        assert process.wait(20) == 0
    with server_and_process(tmp_path / "next", "--no-worker") as (server, _):
        assert server.get(f"/v1/jobs/{job}").json()["state"] == "queued"


def png_header(width, height):
    def chunk(body):
        return struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))

    header = chunk(b"IHDR" + struct.pack(">IIBBBBB", width, height, 8, 6, 0, 0, 0))
    return b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT" + zlib.compress(bytes(10**6)))


def zip_that_claims(size, members):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        for number in range(members):
            archive.writestr(f"{number}.png", b"0")
            archive.filelist[-1].file_size = size
    return packed.getvalue()


@linux_only
def test_under_a_memory_cap_excess_is_refused_at_once_and_50_megapixels_succeed(
    tmp_path, jpeg, beetles
):
    large = cv2.resize(cv2.cvtColor(read_grey(jpeg), cv2.COLOR_GRAY2BGR), None, fx=12.8, fy=12.8)
    with server_and_process(tmp_path / "log", "--no-worker", "--threads", "2") as (server, process):
        resource.prlimit(process.pid, resource.RLIMIT_DATA, (10**9, 10**9))
        job = {"dataset": upload(server, beetles), "model": "a"}
        server.post("/v1/jobs", json=job)

        def status_without_a_body(path, length):
            with begun(server, length, path) as connection:
                return int(connection.recv(99).split()[1])

        def status(path, **request):
            return server.post(path, **request).status_code

        def spent():
            user, system = Path(f"/proc/{process.pid}/stat").read_text().split()[13:15]
            return (int(user) + int(system)) / 100

        for expected, ask in [
            (413, lambda: status_without_a_body("/v1/detect", 10**8 + 1)),
            (413, lambda: status_without_a_body("/v1/datasets", 10**11)),
            (413, lambda: status_without_a_body("/v1/models/import", 10**9)),
            (413, lambda: status("/v1/detect", content=iter([bytes(10**6)] * 101))),
            (413, lambda: status("/v1/detect", content=png_header(9000, 9000))),
            (413, lambda: status("/v1/detect", content=png_header(60_000, 60_000))),
            (413, lambda: status("/v1/detect", params={"box": ["0,0,9,9"] * 1001}, content=jpeg)),
            (422, lambda: status("/v1/detect?min_face=15", content=jpeg)),
            (413, lambda: status("/v1/detect/batch", files=[("image", b"x")] * 257)),
            (413, lambda: status("/v1/datasets", content=zip_that_claims(2**31, 11))),
            (413, lambda: status("/v1/jobs", json=job | {"recipe": stages(5_000_001)})),
        ]:
            # The server's own time, which a busy machine does not stretch.
            before = spent()
            assert ask() == expected
            assert spent() - before < 1
        for flags in ([], [cv2.IMWRITE_JPEG_PROGRESSIVE, 1]):
            photo = cv2.imencode(".jpg", large, flags)[1].tobytes()
            faces = server.post("/v1/detect", content=photo).json()["faces"]
            assert faces[0]["box"]["height"] > 2500
        peak = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())
        assert int(peak[1]) * 1024 < 10**9
