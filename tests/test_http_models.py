"""/v1/models, on a live server."""

import pytest

from support.models import plain_pipeline
from support.servers import problem_detail, wait_for


@pytest.fixture(autouse=True)
def _two_versions(store):
    for seed in range(2):
        store.publish("wings", plain_pipeline(seed=seed), {"terms": "mine"})


@pytest.fixture
def detect(grace_hopper):
    image = grace_hopper.read_bytes()
    return lambda server, model: server.post(f"/v1/detect?model={model}", content=image)


def test_models_are_listed_with_their_cards(server, store, data_dir):
    listing = server.get("/v1/models").json()
    bundled, wings = listing["models"]
    assert (listing["default"], bundled["name"], bundled["bundled"]) == ("face68", "face68", True)
    assert wings == server.get("/v1/models/wings").json()
    assert wings["current"] == 1
    assert wings["versions"] == [store.card("wings@1"), store.card("wings@2")]
    assert server.get("/v1/models/wings@2").json()["versions"] == [store.card("wings@2")]
    assert (data_dir / "models/face68/1.safetensors").exists()


def test_promoting_and_rolling_back_take_effect_at_once(start_server, detect):
    server = start_server(refresh_seconds=10_000)
    for version in (1, 2, 1):
        promoted = server.put("/v1/models/wings/current", json={"version": version})
        assert promoted.json()["current"] == version
        assert detect(server, "wings").json()["model"]["version"] == version


def test_changes_made_outside_the_server_take_effect(server, store, detect):
    assert detect(server, "wings").json()["model"]["version"] == 1
    store.promote("wings", 2)
    wait_for(lambda: detect(server, "wings").json()["model"]["version"] == 2, 5)
    store.delete("wings")
    wait_for(lambda: detect(server, "wings@2").status_code == 404, 5)


def test_an_export_imports_under_another_name(server, detect):
    exported = server.get("/v1/models/wings@2/export")
    assert "wings-2.safetensors" in exported.headers["content-disposition"]
    imported = server.post("/v1/models/import?name=copy", content=exported.content)
    assert (imported.status_code, imported.json()["name"]) == (201, "copy")
    assert detect(server, "copy").json()["faces"] == detect(server, "wings@2").json()["faces"]
    again = server.post("/v1/models/import", files={"file": exported.content}).json()
    assert (again["name"], again["version"]) == ("wings", 3)


def test_a_deleted_version_stops_answering(server, detect):
    assert detect(server, "wings@2").status_code == 200
    assert server.delete("/v1/models/wings@2").status_code == 204
    assert "no version 2" in problem_detail(detect(server, "wings@2"), 404)
    assert server.delete("/v1/models/wings").status_code == 204
    assert "no model named wings" in problem_detail(server.get("/v1/models/wings"), 404)


def test_impossible_changes_are_refused_with_the_cause(start_server, store):
    server = start_server(max_model_bytes=50_000)
    bundled = store.export_file("face68")
    current = "/v1/models/wings/current"
    for response, status, cause in [
        (server.put(current, json={"version": 9}), 404, "no version 9"),
        (server.put(current, json={"version": "two"}), 422, "version"),
        (
            server.put(current, content=b"{", headers={"content-type": "application/json"}),
            422,
            "JSON",
        ),
        (server.put(current, content=bytes(2_000_000)), 413, "too large"),
        (server.delete("/v1/models/wings@1"), 409, "current"),
        (server.delete("/v1/models/face68"), 409, "bundled"),
        (server.post("/v1/models/import", content=bundled), 409, "bundled"),
        (server.post("/v1/models/import", content=bundled[:-1]), 422, "damaged"),
        (server.post("/v1/models/import", content=bytes(50_001)), 413, "50,000"),
    ]:
        assert cause in problem_detail(response, status)


def test_one_damaged_version_leaves_the_others_working(server, data_dir, detect):
    (data_dir / "models/wings/2.safetensors").write_bytes(b"lost")
    assert "wings@2 is damaged" in problem_detail(detect(server, "wings@2"), 500)
    assert list(server.get("/v1/models").json()["models"][1]["damaged"]) == ["2"]
    assert detect(server, "wings").status_code == 200
