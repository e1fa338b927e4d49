"""Runs inside the image: starts the server, waits for its health check, and posts a photo."""

import http.client
import json
import os
import subprocess
import time
from pathlib import Path


def detect(headers):
    connection = http.client.HTTPConnection("127.0.0.1", int(os.environ["CANTHUS_PORT"]))
    connection.request("POST", "/v1/detect", Path("/srv/photo").read_bytes(), headers)
    response = connection.getresponse()
    return response.status, json.load(response)


assert os.getuid() != 0
assert not any(os.access(folder, os.W_OK) for folder in ("/", "/tmp", "/opt/canthus"))
with subprocess.Popen(["canthus", "serve"]) as server:
    try:
        deadline = time.monotonic() + 300
        while subprocess.run(["sh", "/srv/health"], capture_output=True).returncode:
            assert server.poll() is None
            assert time.monotonic() < deadline
            time.sleep(1)
        assert detect({})[0] == 401
        key = subprocess.check_output(["canthus", "key"], text=True).strip()
        _, answer = detect({"Authorization": f"Bearer {key}"})
        assert [len(face["landmarks"]) for face in answer["faces"]] == [68]
    finally:
        server.terminate()
assert server.returncode == 0
