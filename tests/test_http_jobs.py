"""/v1/jobs on a live server, with a worker process where a job has to run."""

import io
import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from PIL import Image

from canthus.jobs.verdicts import claim
from drawn import NAMES, write_beetles
from support.jobs import QUICK, ended, stages, submit, upload, working
from support.servers import problem_detail


@pytest.fixture
def dataset(server, beetles):
    return upload(server, beetles)


def test_from_upload_to_promotion(server, dataset, data_dir, tmp_path):
    first = submit(server, dataset)
    with working():
        with server.stream("GET", f"/v1/jobs/{first}/events") as stream:
            assert stream.headers["content-type"].startswith("text/event-stream")
            lines = [line for line in stream.iter_lines() if line.startswith("data:")]
        grown = upload(server, write_beetles(tmp_path / "grown.zip", 40, seed=0))
        second = ended(server, submit(server, grown, stages(200, 200)))

    events = [json.loads(line.removeprefix("data:")) for line in lines]
    assert list(dict.fromkeys(e["state"] for e in events)) == ["queued", "running", "succeeded"]
    shares = [event["progress"] for event in events]
    assert shares == sorted(shares)
    assert shares[-1] == 1
    assert events[-1] == server.get(f"/v1/jobs/{first}").json()
    assert events[-1]["result"] == {"model": "beetles", "version": 1}
    assert len(second["history"]) == 2
    assert second["validation_error"] == second["history"][-1]["error"]
    assert not list(data_dir.glob("jobs/running/*"))

    model = server.get("/v1/models/beetles").json()
    assert model["current"] == 1
    earlier, report = (card["report"] for card in model["versions"])
    assert "first version" in earlier["comparison"]["reason"]
    assert list(report["validation"]["point_errors"]) == NAMES
    assert report["comparison"]["version"] == 1
    assert report["comparison"]["new"] == report["validation"]

    drawing = report["worst"][0]["drawing"]
    jpeg = server.get(drawing).content
    assert Image.open(io.BytesIO(jpeg)).format == "JPEG"
    assert jpeg[:200] not in server.get("/v1/models/beetles@2/export").content
    server.delete(f"/v1/datasets/{grown}")
    problem_detail(server.get(drawing), 404)
    assert not (data_dir / "datasets" / grown).exists()

    server.put("/v1/models/beetles/current", json={"version": 2})
    assert server.post("/v1/detect?model=beetles", content=jpeg).json()["model"]["version"] == 2


def test_a_job_that_fails_says_why_and_one_that_lost_to_a_cancel_publishes_nothing(
    server, dataset, data_dir, tmp_path
):
    few = submit(server, upload(server, write_beetles(tmp_path / "few.zip", 2, seed=0)))
    late = submit(server, dataset)
    assert claim(data_dir, late, "cancel")  # As if it came just before the version was written.
    with working():
        failed = ended(server, few)
        assert ended(server, late)["state"] == "cancelled"
    assert (failed["state"], failed["result"]) == ("failed", None)
    assert "the dataset has 2" in failed["error"]
    problem_detail(server.get("/v1/models/beetles"), 404)


def test_a_cancel_that_comes_during_publishing_changes_nothing(server, dataset, data_dir):
    job = submit(server, dataset)
    assert claim(data_dir, job, "publish")
    assert server.post(f"/v1/jobs/{job}/cancel").json()["state"] == "queued"


def test_a_retried_submission_is_one_job(server, dataset):
    def send(key, **fields):
        body = {"dataset": dataset, "model": "beetles", "recipe": QUICK} | fields
        return server.post("/v1/jobs", json=body, headers={"Idempotency-Key": key})

    with ThreadPoolExecutor(4) as pool:
        (job,) = {response.json()["id"] for response in pool.map(send, "aaaa")}
    assert job in problem_detail(send("a", preset="best"), 422)
    other = send("b").json()["id"]
    assert [entry["id"] for entry in server.get("/v1/jobs").json()["jobs"]] == [other, job]
    assert [entry["id"] for entry in server.get("/v1/jobs?offset=1").json()["jobs"]] == [job]
    for each in (job, other, job):
        assert server.post(f"/v1/jobs/{each}/cancel").json()["state"] == "cancelled"
    assert server.delete(f"/v1/datasets/{dataset}").status_code == 204
    assert send("a").json()["id"] == job


def test_what_cannot_work_is_refused_at_once(server, dataset):
    for fields, status, cause in [
        ({"dataset": "wings"}, 404, "no dataset"),
        ({"model": "face68"}, 409, "bundled"),
        ({"model": "a b"}, 422, "not a model's name"),
        ({"preset": "slow"}, 422, "preset"),
        ({"epochs": 3}, 422, "epochs"),
        ({"recipe": {"stages": 3}}, 422, "stages"),
        ({"recipe": {"terms": "\ud800"}}, 422, "text"),
        ({"start_from": "wings"}, 404, "no model named wings"),
    ]:
        body = json.dumps({"dataset": dataset, "model": "beetles"} | fields)
        response = server.post(
            "/v1/jobs", content=body, headers={"Content-Type": "application/json"}
        )
        assert cause in problem_detail(response, status)
    assert server.get("/v1/jobs").json() == {"jobs": []}
    for method, path in (("GET", ""), ("GET", "/events"), ("POST", "/cancel")):
        assert "no job" in problem_detail(server.request(method, f"/v1/jobs/none{path}"), 404)
