"""Keys, and what keeps a web page from driving a server on loopback."""

import json
import socket
import stat

import pytest
from websockets.exceptions import InvalidStatus

from canthus.store.keys import generated_key
from support.commands import run
from support.servers import problem_detail, serving_process, socket_to, wait_for

OPEN = ("/healthz", "/readyz", "/", "/page/main.js", "/docs", "/openapi.json")


def bearer(key):
    return {"Authorization": f"Bearer {key}"}


def refusal_of_socket(server, **options):
    with pytest.raises(InvalidStatus) as refused, socket_to(server, **options):
        pass
    return refused.value.response.status_code


@pytest.mark.parametrize("host", ["localhost", "LOCALHOST:80", "127.0.0.1:9", "[::1]:8000"])
def test_plain_loopback_needs_no_key(server, data_dir, host):
    assert server.get("/v1/datasets", headers={"Host": host}).status_code == 200
    assert not (data_dir / "keys").exists()


@pytest.mark.parametrize(
    "host", ["evil.example", "localhost.evil.example", "127.0.0.1.evil.example:8000", "0.0.0.0", ""]
)
def test_a_foreign_host_is_refused(server, host):
    assert "Host" in problem_detail(server.get("/v1/models", headers={"Host": host}), 403)


@pytest.mark.parametrize("origin", ["https://evil.example", "null", "http://127.0.0.1:1"])
def test_a_foreign_origin_can_neither_write_nor_open_a_socket(server, origin):
    for method, path in (("POST", "/v1/detect"), ("POST", "/v1/jobs"), ("DELETE", "/v1/models/a")):
        assert "Origin" in problem_detail(
            server.request(method, path, headers={"Origin": origin}), 403
        )
    assert refusal_of_socket(server, origin=origin) == 403
    read = server.get("/v1/models", headers={"Origin": origin})
    assert "access-control-allow-origin" not in read.headers
    own = str(server.base_url).rstrip("/")
    problem_detail(server.delete("/v1/models/a", headers={"Origin": own}), 404)
    with socket_to(server, origin=own) as opened:
        assert opened.subprotocol is None


def test_once_a_key_is_set_every_call_needs_the_right_one(start_server):
    server = start_server(api_key="old, new", detect_key="eyes")
    assert {server.get(path, headers={"Host": "faces.example"}).status_code for path in OPEN} == {
        200
    }
    detecting = {"/v1/detect", "/v1/detect/batch", "/v1/draw", "/v1/crops", "/metrics"}
    paths = server.get("/openapi.json").json()["paths"]
    for path in paths.keys() - set(OPEN):
        for method in paths[path]:

            def status(headers, method=method, path=path):
                return server.request(method, path, headers=headers).status_code

            wrong = [{}, bearer("ol"), bearer("old,"), {"Authorization": "Basic old"}]
            assert {status(headers) for headers in wrong} == {401}, path
            assert (status(bearer("eyes")) == 403) == (path not in detecting), path
            assert {status(bearer("old")), status(bearer("new"))}.isdisjoint({401, 403}), path
    assert server.get("/v1/models").headers["www-authenticate"] == "Bearer"
    for sly in ("/page/../v1/models", "/page/%2e%2e/v1/models", "/healthz/", "//v1/models"):
        assert server.get(f"{server.base_url}{sly}").status_code in (401, 404)


def test_a_socket_takes_its_key_as_a_header_or_a_subprotocol(start_server):
    server = start_server(api_key="boss", detect_key="eyes")
    assert refusal_of_socket(server) == 401
    assert refusal_of_socket(server, subprotocols=["canthus", "key.zz"]) == 401
    with socket_to(server, additional_headers=bearer("eyes")) as opened:
        assert opened.subprotocol is None
    with socket_to(server, subprotocols=["canthus", f"key.{b'eyes'.hex()}"]) as opened:
        assert opened.subprotocol == "canthus"


@pytest.mark.parametrize("header", ["Forwarded", "X-Forwarded-For", "X-Real-IP", "Via"])
def test_a_request_through_a_proxy_needs_the_generated_key(server, data_dir, header):
    proxied = {header: "127.0.0.1", "Host": "faces.example"}
    assert "canthus key" in problem_detail(server.get("/v1/models", headers=proxied), 401)
    assert server.get("/healthz", headers=proxied).status_code == 200
    assert server.get("/v1/models", headers=proxied | bearer(generated_key(data_dir))).is_success
    assert server.get("/v1/models").is_success
    assert stat.S_IMODE((data_dir / "keys").stat().st_mode) == 0o700


def test_a_proxy_that_adds_no_header_gives_itself_away_by_http_1_0(server):
    with socket.create_connection(("127.0.0.1", server.base_url.port)) as connection:
        connection.sendall(b"GET /v1/models HTTP/1.0\r\nHost: 127.0.0.1\r\n\r\n")
        assert b" 401 " in connection.recv(99)


def test_a_detect_key_alone_leaves_the_rest_to_a_generated_one(start_server, data_dir):
    server = start_server(detect_key="eyes")
    problem_detail(server.get("/v1/datasets"), 401)
    assert server.get("/v1/datasets", headers=bearer(generated_key(data_dir))).is_success


def test_a_detect_key_learns_no_names_of_models(start_server):
    server = start_server(detect_key="eyes")
    answer = server.post("/v1/detect?model=wings", headers=bearer("eyes"), content=b"photo")
    assert "no model named wings" in problem_detail(answer, 404)
    assert "face" not in answer.text


def test_beyond_loopback_a_key_is_generated_and_the_log_holds_no_key_or_photo(
    tmp_path, monkeypatch, grace_hopper
):
    monkeypatch.setenv("CANTHUS_LOG_LEVEL", "debug")
    log = tmp_path / "log"
    with serving_process(log, "--host", "0.0.0.0", "--no-worker") as server:
        problem_detail(server.get("/v1/models"), 401)
        key, image = run("key").stdout.strip(), grace_hopper.read_bytes()
        server.get(f"/{key}?key={key}", headers=bearer(key))
        with socket_to(server, f"?key={key}", additional_headers=bearer(key)) as opened:
            opened.send(image)
            opened.recv()
        headers = bearer(key) | {"X-Request-ID": "mine-1"}
        answer = server.post(f"/v1/detect?key={key}", headers=headers, content=image)
        assert answer.headers["x-request-id"] == "mine-1"
        wait_for(lambda: "mine-1" in log.read_text(), 10)
    lines = [json.loads(line) for line in log.read_text().splitlines()]
    (line,) = [line for line in lines if line.get("request_id") == "mine-1"]
    assert (line["method"], line["path"], line["status"]) == ("POST", "/v1/detect", 200)
    assert "`canthus key`" in log.read_text()
    assert key not in log.read_text()
    assert log.stat().st_size < 4000


@pytest.mark.parametrize("name", ["API_KEY", "DATABASE_URL", "STORE_URL"])
def test_a_malformed_secret_is_named_but_not_shown(monkeypatch, name):
    monkeypatch.setenv(f"CANTHUS_{name}", "top secret")
    message = run("serve", status=1).stderr
    assert f"CANTHUS_{name}" in message
    assert "top secret" not in message


def test_no_request_makes_the_server_read_a_path_or_fetch_a_url(server, grace_hopper):
    with socket.create_server(("127.0.0.1", 0)) as bait:
        url = f"http://127.0.0.1:{bait.getsockname()[1]}/a.jpg"
        for place in (url, str(grace_hopper), f"file://{grace_hopper}"):
            for response in (
                server.post("/v1/detect", content=place),
                server.post("/v1/detect", files={"image": (None, place)}),
                server.post("/v1/detect", params={"model": place}, content=b"x"),
                server.post("/v1/datasets", content=place),
                server.post("/v1/models/import", content=place),
                server.post("/v1/jobs", json={"dataset": place, "model": "a"}),
                server.post("/v1/jobs", json={"dataset": "a", "model": "a", "start_from": place}),
            ):
                assert response.status_code in (404, 422)
        bait.setblocking(False)
        with pytest.raises(BlockingIOError):
            bait.accept()
