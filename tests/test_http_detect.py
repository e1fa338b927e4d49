"""POST /v1/detect, the probes and the docs, on a live server."""

import re
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from pydantic import TypeAdapter

from canthus import Model
from canthus.answers import Detection
from canthus.pipeline.pipeline import Pipeline
from canthus.settings import Settings
from support.models import plain_pipeline
from support.servers import problem_detail, serving, wait_for

FORM = {"content-type": "multipart/form-data; boundary=b"}
PART = b'--b\r\nContent-Disposition: form-data; name="image"\r\n\r\n'


@pytest.fixture
def jpeg(grace_hopper):
    return grace_hopper.read_bytes()


def test_the_answer_is_the_library_s_in_the_schema_s_form(server, store, jpeg):
    answer = server.post("/v1/detect", content=jpeg).json()
    assert TypeAdapter(Detection).validate_python(answer, strict=True) == answer
    assert answer["model"] == {"name": "face68", "version": 1}
    assert answer["image"] == {"width": 512, "height": 600}
    model = store.load("face68")
    (face,) = answer["faces"]
    assert tuple(point["name"] for point in face["landmarks"]) == model.landmarks
    points = [(point["x"], point["y"]) for point in face["landmarks"]]
    np.testing.assert_allclose(points, model.detect(jpeg)[0].points, atol=0.0051)


def test_every_way_of_sending_an_image_gives_one_answer(server, jpeg):
    expected = server.post("/v1/detect", content=jpeg).json()
    for request in (
        {"content": jpeg, "headers": {"content-type": "application/x-www-form-urlencoded"}},
        {"content": jpeg, "headers": {"content-type": "application/json"}},
        {"content": iter([jpeg[:999], jpeg[999:]])},
        {"files": {"other": b"x", "image": ("a.jpg", jpeg)}, "data": {"note": "y"}},
        {"content": PART + jpeg + b"\r\n--b--\r\n", "headers": FORM},
    ):
        assert server.post("/v1/detect", **request).json() == expected


def test_a_large_upload_never_touches_the_disk(server, jpeg, monkeypatch, tmp_path):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "absent"))
    assert server.post("/v1/detect", files={"image": jpeg + bytes(5_000_000)}).status_code == 200


def test_boxes_give_one_face_each_in_order(server, jpeg):
    query = {"box": ["10,20,30,40", "100.5, 100, 200, 200"], "max_faces": 1}
    faces = server.post("/v1/detect", params=query, content=jpeg).json()["faces"]
    assert len(faces) == 2
    assert faces[0]["landmarks"][0]["x"] < 50 < 100 < faces[1]["landmarks"][0]["x"]


def test_impossible_parameters_are_refused_with_the_cause(server, jpeg):
    for query, status, cause in [
        ("box=1,2,3", 422, "four numbers"),
        ("box=a,b,c,d", 422, "four numbers"),
        ("box=0,0,0,10", 422, "empty"),
        ("box=nan,0,10,10", 422, "not finite"),
        ("box=900,0,10,10", 422, "outside"),
        ("min_face=1", 422, "min_face"),
        ("min_face=nan", 422, "min_face"),
        ("min_face=big", 422, "min_face"),
        ("max_faces=0", 422, "max_faces"),
        ("min_score=2", 422, "min_score"),
        ("model=../x", 422, "not a model's name"),
        ("model=nobody", 404, "face68"),
        ("model=face68@2", 404, "no version 2"),
    ]:
        assert cause in problem_detail(server.post(f"/v1/detect?{query}", content=jpeg), status)


def test_bad_bodies_are_refused_with_the_cause(server, jpeg):
    for request, cause in [
        ({}, "empty"),
        ({"content": b"hello"}, "not an image"),
        ({"content": jpeg[:9000]}, "cut short"),
        ({"files": {"file": jpeg}}, "`image`"),
        ({"files": [("image", jpeg), ("image", jpeg)]}, "/v1/detect/batch"),
        ({"content": jpeg, "headers": {"content-type": "multipart/form-data"}}, "boundary"),
        ({"content": jpeg, "headers": FORM}, "multipart"),
        ({"content": PART + jpeg, "headers": FORM}, "cut short"),
    ]:
        assert cause in problem_detail(server.post("/v1/detect", **request), 422)


def test_limits_are_refused_with_their_values(start_server, jpeg):
    server = start_server(max_image_bytes=100_000, max_pixels=250_000, max_boxes=2)
    for request, cause in [
        ({"content": bytes(3_000_000)}, "100,000 bytes"),
        ({"content": iter([bytes(60_000)] * 3)}, "100,000 bytes"),
        ({"files": {"image": bytes(100_001)}}, "100,000 bytes"),
        ({"content": jpeg}, "250,000 pixels"),
        ({"content": jpeg, "params": {"box": ["0,0,9,9"] * 3}}, "limit is 2"),
    ]:
        assert cause in problem_detail(server.post("/v1/detect", **request), 413)


def test_concurrent_requests_get_their_own_answers(server, jpeg):
    def ask(index):
        return server.post(f"/v1/detect?box={index},0,99,99", content=jpeg).json()

    with ThreadPoolExecutor(16) as pool:
        assert list(pool.map(ask, range(32))) == [ask(index) for index in range(32)]


def test_the_default_model_is_a_setting(start_server, store, jpeg):
    store.publish("wings", plain_pipeline(), {})
    answer = start_server(model="wings").post("/v1/detect", content=jpeg).json()
    assert answer["model"]["name"] == "wings"


def test_routing_errors_and_bugs_are_problems_too(server, jpeg, monkeypatch):
    assert "GET /nowhere" in problem_detail(server.get("/nowhere"), 404)
    assert "GET /v1/detect" in problem_detail(server.get("/v1/detect"), 405)
    monkeypatch.setattr(Pipeline, "answer", lambda *_: {}["secret"])
    assert "secret" not in problem_detail(server.post("/v1/detect", content=jpeg), 500)


def test_the_server_is_alive_before_it_is_ready(store, monkeypatch):
    warm = threading.Event()
    monkeypatch.setattr(Model, "warm_up", lambda _: warm.wait())
    with serving(Settings(), store) as server:
        assert server.get("/healthz").status_code == 200
        assert "warming up" in problem_detail(server.get("/readyz"), 503)
        warm.set()
        wait_for(lambda: server.get("/readyz").is_success)


def test_a_damaged_default_model_keeps_the_server_unready(store, data_dir):
    store.copy_bundled()
    file = data_dir / "models/face68/1.safetensors"
    file.write_bytes(file.read_bytes()[:-1])
    with serving(Settings(), store) as server:
        wait_for(lambda: "face68@1 is damaged" in problem_detail(server.get("/readyz"), 503), 10)


def test_the_docs_work_offline_and_describe_the_answer(server):
    page = server.get("/docs").text
    assert "://" not in page
    links = re.findall(r'(?:src|href)="([^"]+)"', page)
    assert {server.get(link).status_code for link in links} == {200}
    assert server.get("/", follow_redirects=True).status_code == 200
    answers = server.get("/openapi.json").json()["paths"]["/v1/detect"]["post"]["responses"]
    assert answers["200"]["content"]["application/json"]["schema"]["$ref"].endswith("/Detection")
    assert list(answers["4XX"]["content"]) == ["application/problem+json"]
    assert "422" not in answers
