"""schemathesis finds no 5xx, and no answer that departs from the OpenAPI schema."""

import base64
import subprocess
import sys

from support.jobs import submit, upload
from support.models import plain_pipeline

CHECKS = (
    "not_a_server_error,status_code_conformance,content_type_conformance,"
    "response_headers_conformance,response_schema_conformance"
)
# Random bytes are never an image, so every second upload is swapped for a real one.
HOOKS = """
import base64, itertools, schemathesis

IMAGE, turns = base64.b64decode({image!r}), itertools.count()

@schemathesis.hook
def before_call(context, case, kwargs):
    if case.path in ("/v1/detect", "/v1/detect/batch", "/v1/draw", "/v1/crops") and next(turns) % 2:
        case.media_type = "multipart/form-data"
        case.body = {{"image": [IMAGE, b"x"] if "batch" in case.path else IMAGE}}
"""


def test_no_request_departs_from_the_schema(
    server, store, beetles, grace_hopper, tmp_path, monkeypatch
):
    store.publish("wings", plain_pipeline(), {})
    server.post(f"/v1/jobs/{submit(server, upload(server, beetles))}/cancel")
    (tmp_path / "hooks.py").write_text(
        HOOKS.format(image=base64.b64encode(grace_hopper.read_bytes()))
    )
    monkeypatch.setenv("SCHEMATHESIS_HOOKS", "hooks")
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    command = [sys.executable, "-m", "schemathesis.cli", "run", f"{server.base_url}/openapi.json"]
    options = ["--checks", CHECKS, "--max-examples", "25", "--seed", "1", "--no-color"]
    run = subprocess.run([*command, *options], cwd=tmp_path, capture_output=True, text=True)
    assert run.returncode == 0, run.stdout + run.stderr
    assert 'call="crops",status="200"' in server.get("/metrics").text
