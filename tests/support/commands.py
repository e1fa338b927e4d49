"""The `canthus` command, run as its users run it."""

import subprocess

from support.servers import CANTHUS


def run(*arguments: object, status: int = 0, answer: str = "") -> subprocess.CompletedProcess[str]:
    command = [*CANTHUS, *map(str, arguments)]
    done = subprocess.run(command, input=answer, capture_output=True, text=True)
    assert done.returncode == status, done.stderr
    assert "Traceback" not in done.stderr
    return done
