"""/v1/datasets on a live server."""

import io
import shutil
import socket
import zipfile

import pytest

from canthus.datasets.limits import DEFAULT_LIMITS
from canthus.store.datasets import DatasetStore
from drawn import NAMES
from support.jobs import submit, upload
from support.servers import problem_detail, wait_for


def files_of_datasets(data_dir):
    found = [*data_dir.glob("uploads/*"), *data_dir.glob("datasets/*")]
    return sorted(path.name for path in found)


def test_a_dataset_is_added_listed_shown_and_deleted(server, beetles, data_dir):
    first = server.post("/v1/datasets", content=beetles.read_bytes())
    second = server.post("/v1/datasets?name=[b]é", files={"file": beetles.read_bytes()}).json()
    assert first.status_code == 201
    for record in (first.json(), second):
        assert (record["images"], record["objects"], record["landmarks"]) == (30, 30, NAMES)
        assert (record["problems"], record["format_version"]) == ([], 1)
        assert server.get(f"/v1/datasets/{record['id']}").json() == record
    listed = server.get("/v1/datasets").json()["datasets"]
    assert [record["name"] for record in listed] == ["[b]é", first.json()["id"]]
    assert server.delete(f"/v1/datasets/{second['id']}").status_code == 204
    for method in ("GET", "DELETE"):
        problem_detail(server.request(method, f"/v1/datasets/{second['id']}"), 404)
    assert files_of_datasets(data_dir) == [first.json()["id"]]


def test_a_damaged_image_is_reported_and_stays_left_out(server, beetles, data_dir):
    damaged = io.BytesIO()
    with zipfile.ZipFile(beetles) as source, zipfile.ZipFile(damaged, "w") as archive:
        for name in source.namelist():
            archive.writestr(name, source.read(name)[: 500 if name == "images/3.png" else None])
    record = server.post("/v1/datasets", content=damaged.getvalue()).json()
    assert [problem["file"] for problem in record["problems"]] == ["images/3.png"]
    stored = DatasetStore(data_dir, DEFAULT_LIMITS).open(record["id"])
    assert len(stored.photos) == record["images"] == 29


def test_an_unusable_upload_is_refused_with_every_problem(server, data_dir):
    assert "not a zip" in problem_detail(server.post("/v1/datasets", content=b"text"), 422)
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for number in range(9):
            archive.writestr(f"{number}.png", b"")
    response = server.post("/v1/datasets", content=packed.getvalue())
    assert "no usable image" in problem_detail(response, 422)
    assert len(response.json()["problems"]) == 9
    assert files_of_datasets(data_dir) == []


@pytest.mark.parametrize("limit", ["bytes", "unpacked_bytes", "files", "landmarks", "points"])
def test_each_limit_can_be_set(start_server, beetles, data_dir, limit):
    server = start_server(**{f"max_dataset_{limit}": 7})
    response = server.post("/v1/datasets", content=beetles.read_bytes())
    assert "limit is 7" in problem_detail(response, 413)
    assert files_of_datasets(data_dir) == []


def test_a_broken_off_upload_is_removed_but_not_while_it_lasts(server, beetles, data_dir):
    with socket.create_connection(("127.0.0.1", server.base_url.port)) as connection:
        connection.sendall(
            b"POST /v1/datasets HTTP/1.1\r\nHost: localhost\r\nContent-Length: 99\r\n\r\nPK"
        )
        wait_for(lambda: list(data_dir.glob("uploads/*.zip")), 10)
        kept = upload(server, beetles)
        assert len(list(data_dir.glob("uploads/*.zip"))) == 1
    wait_for(lambda: files_of_datasets(data_dir) == [kept], 10)


def test_what_a_killed_server_left_is_swept_at_the_start(start_server, beetles, data_dir):
    kept = DatasetStore(data_dir, DEFAULT_LIMITS).add(beetles).id
    shutil.copy(beetles, data_dir / "uploads" / f"{'a' * 16}.zip")
    (data_dir / "uploads" / f"{'a' * 16}.lock").touch()
    unrecorded = shutil.copytree(data_dir / "datasets" / kept, data_dir / "datasets" / ("b" * 16))
    (unrecorded / "record.json").unlink()
    start_server()
    assert files_of_datasets(data_dir) == [kept]


def test_a_dataset_that_a_job_needs_cannot_be_deleted(server, beetles):
    needed, other = upload(server, beetles), upload(server, beetles)
    job = submit(server, needed)
    assert job in problem_detail(server.delete(f"/v1/datasets/{needed}"), 409)
    assert server.delete(f"/v1/datasets/{other}").status_code == 204
    server.post(f"/v1/jobs/{job}/cancel")
    assert server.delete(f"/v1/datasets/{needed}").status_code == 204


def test_only_drawings_are_served_from_a_dataset(server, beetles):
    dataset = upload(server, beetles)
    for name in ("dataset.zip", "record.json", f"{'0' * 32}.jpg"):
        problem_detail(server.get(f"/v1/datasets/{dataset}/drawings/{name}"), 404)
