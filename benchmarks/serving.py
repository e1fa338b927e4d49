"""A real server, and a client that costs little beside it."""

import json
import os
import re
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

CANTHUS = (sys.executable, "-m", "canthus")


class Connection:
    """Kept alive. httpx alone would add a millisecond to each request."""

    def __init__(self, port):
        self.port, self._socket = port, socket.create_connection(("127.0.0.1", port))
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._answers = self._socket.makefile("rb")

    def send(self, target, body=b"", method="POST", kind="application/octet-stream"):
        """Return the status and the body."""
        head = f"{method} {target} HTTP/1.1\r\nHost: localhost\r\nContent-Type: {kind}\r\n"
        self._socket.sendall(f"{head}Content-Length: {len(body)}\r\n\r\n".encode() + body)
        status, length = int(self._answers.readline().split()[1]), 0
        while (line := self._answers.readline()) != b"\r\n":
            if line.lower().startswith(b"content-length"):
                length = int(line.split(b":")[1])
        return status, self._answers.read(length)

    def json(self, target, body=b"", **options):
        status, answer = self.send(target, body, **options)
        assert status < 300, answer
        return json.loads(answer)


def form(images):
    """Return the options that send these as the fields of a batch."""
    head = b'--part\r\nContent-Disposition: form-data; name="image"\r\n\r\n'
    body = b"".join(head + image + b"\r\n" for image in images) + b"--part--\r\n"
    return {"body": body, "kind": "multipart/form-data; boundary=part"}


@contextmanager
def serving(folder, *options, **variables):
    """Yield a connection to `canthus serve` once it is ready, and its process."""
    log = folder / "log"
    command = [*CANTHUS, "serve", "--port", "0", "--data-dir", folder / "data", *options]
    with (
        log.open("wb") as output,
        subprocess.Popen(command, stderr=output, env=os.environ | variables) as process,
    ):
        try:
            while not ("Ready." in (text := log.read_text()) and "running on" in text):
                assert process.poll() is None, text
                time.sleep(0.02)
            yield Connection(int(re.search(r"127\.0\.0\.1:(\d+)", text)[1])), process
        finally:
            process.terminate()


def megabytes(pid, field="VmRSS"):
    return int(re.search(rf"{field}:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) / 1000
