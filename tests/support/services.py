"""A real Postgres and a real S3 server on loopback, which a test can stop and start."""

import os
import signal
import socket
import subprocess
from contextlib import ExitStack, suppress
from pathlib import Path

from canthus.store.bucket import Bucket, StorageError
from support.servers import program, wait_for


def free_ports(count: int) -> list[int]:
    with ExitStack() as stack:
        sockets = [
            stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)
        ]
        return [one.getsockname()[1] for one in sockets]


class Service:
    process: subprocess.Popen[bytes]
    stop_signal = signal.SIGKILL

    def stop(self) -> None:
        self.process.send_signal(self.stop_signal)
        self.process.wait()


class Postgres(Service):
    stop_signal = signal.SIGQUIT  # Its quickest end, after which it recovers as from a crash.

    def __init__(self, folder: Path) -> None:
        self._folder, (self._port,) = folder, free_ports(1)
        self.url = f"postgresql://canthus:hunter2@127.0.0.1:{self._port}/canthus"
        # It refuses to run as root.
        self._as = {"user": 65534, "group": 65534} if os.geteuid() == 0 else {}
        folder.mkdir()
        if self._as:
            os.chown(folder, 65534, 65534)
        initdb = [program("initdb"), "-D", folder, "-U", "canthus", "-A", "trust", "--no-sync"]
        subprocess.run(initdb, check=True, capture_output=True, cwd=folder, **self._as)

    def start(self) -> None:
        command = [program("postgres"), "-D", self._folder, "-h", "127.0.0.1", "-k", ""]
        self.process = subprocess.Popen([*command, "-p", str(self._port)], cwd="/", **self._as)
        ready = [program("pg_isready"), "-q", "-h", "127.0.0.1", "-p", str(self._port)]
        wait_for(lambda: subprocess.run(ready).returncode == 0, 60)


class S3(Service):
    """Needs AWS_ENDPOINT_URL and the credentials in the environment before it starts."""

    def __init__(self, folder: Path) -> None:
        folder.mkdir()
        parts = [
            f"{part}.port{kind}"
            for part in ("s3", "master", "volume", "filer")
            for kind in ("", ".grpc")
        ]
        self._folder, self._ports = folder, dict(zip(parts, free_ports(8), strict=True))
        self.endpoint = f"http://127.0.0.1:{self._ports['s3.port']}"

    def start(self) -> None:
        command = [program("weed"), "server", f"-dir={self._folder}", "-s3", "-s3.port.iceberg=0"]
        command += ["-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false"]
        command += ["-master.volumeSizeLimitMB=64", "-volume.max=100", "-volume.preStopSeconds=0"]
        command += [f"-{part}={port}" for part, port in self._ports.items()]
        with (self._folder / "log").open("ab") as log:
            self.process = subprocess.Popen(command, stdout=log, stderr=log, cwd=self._folder)
        wait_for(self._answers, 120)

    def _answers(self) -> bool:
        with suppress(StorageError, FileNotFoundError):
            bucket = Bucket("s3://canthus")
            bucket.replace("probe", bytes(5000))
            return len(bucket.read("probe")) == 5000
        return False
