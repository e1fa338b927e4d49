"""100,000 mixed requests from concurrent clients, and then ten times what the server can take."""

import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from random import Random

import cv2
import numpy as np

import sets
from serving import Connection, form, megabytes, serving

REQUESTS, WARM_UP, CLIENTS = 100_000, 10_000, 16


def mixture(data):
    """Return requests, as arguments for `Connection.send`. About a third are bad."""
    requests = []
    for photo in sets.public(data, "300w-common").photos[:40]:
        jpeg, box = photo.read_bytes(), ",".join(map(str, photo.annotations[0].box))
        png = cv2.imencode(".png", photo.grey()[::2, ::2])[1].tobytes()
        good = ["detect", "detect?max_faces=1", "detect?model=face7", f"detect?box={box}", "crops"]
        bad = ["detect?min_face=1", "detect?box=0,0,0,0", "detect?model=nobody", "models/import"]
        requests += [{"target": f"/v1/{call}", "body": jpeg} for call in good * 2 + bad]
        requests += [{"target": f"/v1/{call}", "body": png} for call in ("detect", "draw")]
        requests += [{"target": "/v1/detect", "body": body} for body in (b"", jpeg[:999], b"text")]
        requests.append({"target": "/v1/detect/batch", **form([png, b"text"])})
        paths = ("/healthz", "/v1/jobs", "/nowhere")
        requests += [{"target": path, "method": "GET"} for path in paths]
    return [*requests, {"target": "/v1/models", "method": "GET"}, {"target": "/v1/datasets"}]


def soak(server, process, data):
    requests = mixture(data)
    alone = [server.send(**request) for request in requests]

    def client(seed, count):
        connection, rng, outcomes = Connection(server.port), Random(seed), Counter()
        for index in rng.choices(range(len(requests)), k=count):
            answer = connection.send(**requests[index])
            outcomes[answer[0] if answer == alone[index] else "different"] += 1
        return outcomes

    outcomes, memory = Counter(), []
    with ThreadPoolExecutor(CLIENTS) as pool:
        for part in range(REQUESTS // WARM_UP):
            seeds = range(part * CLIENTS, (part + 1) * CLIENTS)
            outcomes += sum(pool.map(client, seeds, [WARM_UP // CLIENTS] * CLIENTS), Counter())
            memory.append(megabytes(process.pid, "RssAnon"))  # The system may evict the rest.
    print(f"statuses: {dict(outcomes)}")
    print(f"MB after each {WARM_UP:,}: {np.round(memory)}, {memory[-1] / memory[0] - 1:+.1%}")


def overload(server, process, data):
    """Requests come on a schedule, whether or not the earlier ones have their answers."""
    photo = sets.public(data, "wider-test").photos[0]
    jpeg = cv2.imencode(".jpg", cv2.resize(sets.colour(photo), (4000, 3000)))[1].tobytes()

    def timed(due=0):
        time.sleep(max(due - time.perf_counter(), 0))
        began = time.perf_counter()
        return Connection(server.port).send("/v1/detect", jpeg)[0], time.perf_counter() - began

    with ThreadPoolExecutor(400) as pool:
        capacity = 32 / max(seconds for _, seconds in pool.map(timed, [0] * 32))
        before, start = timed(), time.perf_counter()
        answers = list(pool.map(timed, start + np.arange(0, 20, 1 / (10 * capacity))))
    print(f"capacity: {capacity:.0f} 12 MP photos a second; offered {len(answers) / 20:.0f}")
    for status, count in Counter(status for status, _ in answers).items():
        taken = [seconds for other, seconds in answers if other == status]
        print(f"{status}: {count}, median {np.median(taken):.2f} s, longest {max(taken):.2f} s")
    print(f"before: {before}; after: {timed()}; peak {megabytes(process.pid, 'VmHWM'):.0f} MB")


SECTIONS = {section.__name__: section for section in (soak, overload)}

if __name__ == "__main__":
    options = sets.arguments(__doc__, SECTIONS)
    for section in options.sections:
        with tempfile.TemporaryDirectory() as name, serving(Path(name), "--no-worker") as started:
            SECTIONS[section](*started, options.data)
