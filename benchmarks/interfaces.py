"""What HTTP, threads and the command line add to the library, and what starting costs."""

import os
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from timeit import timeit

import numpy as np

import canthus
import sets
from serving import CANTHUS, Connection, form, megabytes, serving

BATCH = 50
once = partial(timeit, number=1)


def command(*arguments, cores=None):
    """Return its seconds."""
    pin = partial(os.sched_setaffinity, 0, cores or os.sched_getaffinity(0))
    run = partial(subprocess.run, check=True, capture_output=True, preexec_fn=pin)
    return once(lambda: run([*CANTHUS, *map(str, arguments)]))


def http(jpegs, folder):
    model = canthus.load()
    with serving(folder, "--no-worker") as (server, process):
        for label, query, most in (("all faces", "", None), ("one face", "?max_faces=1", 1)):
            own, served = [], []
            for start in [0, *range(0, len(jpegs), BATCH)]:
                batch = jpegs[start : start + BATCH]
                own += [once(partial(model.detect, jpeg, max_faces=most)) for jpeg in batch]
                served += [once(partial(server.send, f"/v1/detect{query}", jpeg)) for jpeg in batch]
            library, whole = (1000 * np.median(times[BATCH:]) for times in (own, served))
            print(f"{label}: {library:.2f} ms, and over HTTP {whole - library:.2f} ms more")

        def client(share):
            connection = Connection(server.port)
            for jpeg in share:
                connection.send("/v1/detect", jpeg)

        with ThreadPoolExecutor(8) as pool:
            taken = once(lambda: list(pool.map(client, [jpegs[:400]] * 8)))
        print(f"8 clients, on the server's own cores: {3200 / taken:.0f} requests a second")
        taken = once(lambda: server.json("/v1/detect/batch", **form(jpegs[:256])))
        print(f"a batch of 256: {256 / taken:.0f} images a second")
        server.send("/metrics", method="GET")
        print(f"the server holds {megabytes(process.pid):.0f} MB")


def cores(jpegs, folder):
    model, two = canthus.load(), sorted(os.sched_getaffinity(0))[:2]
    model.warm_up()

    def threads(count):
        with ThreadPoolExecutor(count) as pool:
            return once(lambda: list(pool.map(model.detect, jpegs)))

    gains = [threads(1) / threads(2) for _ in range(5)]
    print(f"two threads: {np.median(gains):.2f} times one")
    for number, jpeg in enumerate(jpegs * 5):
        (folder / f"{number}.jpg").write_bytes(jpeg)
    runs = [
        [command("detect", folder / "0.jpg")]
        + [command("detect", folder, cores=two[:count]) for count in (1, 2)]
        for _ in range(5)
    ]
    start, one, both = np.transpose(runs)
    print(
        f"a folder of {5 * len(jpegs)}: {np.median(one / both):.2f} times one core "
        f"({min(one / both):.2f} to {max(one / both):.2f}, {np.median(both):.1f} s on two), "
        f"or {np.median((one - start) / (both - start)):.2f} without the start"
    )


def starting(jpegs, folder):
    (folder / "photo.jpg").write_bytes(jpegs[0])

    def ready(**variables):
        began = time.perf_counter()
        with serving(folder, **variables) as (_, process):
            return time.perf_counter() - began, megabytes(process.pid)

    first = ready(NUMBA_CACHE_DIR=str(folder / "empty"))
    later = np.median([ready() for _ in range(3)], axis=0)
    for label, (seconds, memory) in (("the very first start", first), ("later starts", later)):
        print(f"{label}: {seconds:.1f} s, {memory:.0f} MB")
    taken = np.median([command("detect", folder / "photo.jpg") for _ in range(5)])
    print(f"canthus detect on one photo: {taken:.2f} s")


SECTIONS = {section.__name__: section for section in (http, cores, starting)}

if __name__ == "__main__":
    options = sets.arguments(__doc__, SECTIONS)
    photos = sets.pasted(options.data, sets.public(options.data, "300w-common")).photos
    for section in options.sections:
        with tempfile.TemporaryDirectory() as name:
            SECTIONS[section]([photo.read_bytes() for photo in photos], Path(name))
