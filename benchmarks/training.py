"""Training over HTTP, with nothing but a dataset and a name, and testing with no box given."""

import json
import sys
import tempfile
import time
import zipfile
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

import canthus
import sets
from canthus.datasets.reading import read_dataset
from canthus.training.evaluation.dataset import matched
from canthus.training.evaluation.points import evaluate_points, result_of, summary
from canthus.training.progress import Progress
from peers import Peers, as_faces

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from drawn import write_beetles, write_coco
from support.jobs import children, upload
from support.servers import server_and_process

SEEDS = range(3)


class Trained(NamedTuple):
    pipeline: object
    seconds: float
    """From the submission to the published version."""
    gigabytes: float
    """The training process's peak resident memory."""


class Bench:
    def __init__(self, options, folder, server, process):
        self.options, self.folder, self.server, self._process = options, folder, server, process

    def public(self, name):
        return sets.public(self.options.data, name)

    def submit(self, path, **fields):
        body = {"dataset": upload(self.server, path), "model": "measured", **fields}
        return f"/v1/jobs/{self.server.post('/v1/jobs', json=body).json()['id']}"

    def train(self, path, **fields):
        address, start, peak = self.submit(path, **fields), time.perf_counter(), 0
        while not (job := self.server.get(address).json())["finished"]:
            peak = max(peak, self._peak_kilobytes())
            time.sleep(0.25)
        seconds = time.perf_counter() - start
        if job["error"]:
            raise SystemExit(job["error"])
        model = canthus.load(f"measured@{job['result']['version']}", self.folder / "data")
        return Trained(model.pipeline, seconds, peak / 1e6)

    def _peak_kilobytes(self):
        with suppress(OSError, IndexError):  # between two jobs
            attempt = children(children(self._process.pid)[0])[0]
            return int(Path(f"/proc/{attempt}/status").read_text().split("VmHWM:")[1].split()[0])
        return 0


@contextmanager
def bench(options):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        with server_and_process(folder / "log", "--data-dir", str(folder / "data")) as started:
            bench = Bench(options, folder, *started)
            # The first job on a machine also compiles the kernels that only training uses.
            bench.train(subset(bench, 10, 0), preset="fast")
            yield bench


def subset(bench, count, seed):
    """Write a random part of 300w-train, its files and labels as they are."""
    path = bench.folder / "subset.zip"
    with zipfile.ZipFile(bench.options.data / "300w-train.zip") as whole:
        coco = json.loads(whole.read("annotations.json"))
        images = list(np.random.default_rng(seed).choice(coco["images"], count, replace=False))
        ids = {image["id"] for image in images}
        labels = [label for label in coco["annotations"] if label["image_id"] in ids]
        with zipfile.ZipFile(path, "w") as part:
            coco |= {"images": images, "annotations": labels}
            part.writestr("annotations.json", json.dumps(coco))
            for image in images:
                name = f"images/{Path(image['file_name']).name}"
                part.writestr(name, whole.read(name))
    return path


def measured(pipeline, dataset, ruler=None):
    """Return the share found and the error. `ruler` lends its own, such as the eye distance."""
    results = evaluate_points(pipeline, matched(pipeline, dataset), Progress())
    if ruler is not None:
        results = [result_of(ruler, r.truth, [r.face] if r.face else []) for r in results]
    figures = summary(results, pipeline.landmarks, 8)
    return figures["found"], figures["error"]


def row(label, runs):
    seconds, gigabytes, found, error = np.mean(runs, axis=0)
    memory = f"{gigabytes:.1f}" if gigabytes else ""
    print(f"| {label} | {seconds:.1f} | {memory} | {found:.1f} | {error:.2f} |", flush=True)


def on_faces(bench, path, **fields):
    pipeline, *cost = bench.train(path, **fields)
    return *cost, *measured(pipeline, bench.public("300w-common"), canthus.load("face68").pipeline)


def whole(bench):
    row("`300w-train`", [on_faces(bench, bench.options.data / "300w-train.zip")])


def subsets(bench):
    for count in (200, 20):
        row(f"{count} of its images", [on_faces(bench, subset(bench, count, s)) for s in SEEDS])


def fast(bench):
    path = bench.options.data / "300w-train.zip"
    row("`300w-train`, preset `fast`", [on_faces(bench, path, preset="fast")])


def dlib(bench):
    common, face68 = bench.public("300w-common"), canthus.load("face68").pipeline
    train = [
        (photo.read_bytes(), photo.annotations[0].points.tolist())
        for photo in bench.public("300w-train").photos
    ]
    call = (train, [photo.read_bytes() for photo in common.photos])
    ((_, (seconds, found)),) = Peers(bench.options.peer_python).timed("dlib_trained", [call])
    pairs = zip(matched(face68, common), found, strict=True)
    results = [result_of(face68, truth, as_faces(faces)) for truth, faces in pairs]
    figures = summary(results, face68.landmarks, 8)
    row("`300w-train`, dlib's trainer", [(seconds, 0, figures["found"], figures["error"])])


def beetles(bench):
    pipeline, *cost = bench.train(write_beetles(bench.folder / "train.zip", 300, seed=1))
    test = read_dataset(write_beetles(bench.folder / "test.zip", 500, seed=1001))
    row("300 drawn beetles", [(*cost, *measured(pipeline, test))])


def growth(bench):
    """Each copy is shifted by its own pixels, so that none counts as a duplicate."""
    lfw, face7 = bench.public("lfw-train"), canthus.load("face7").pipeline
    for copies in (1, 10):
        photos = (
            (photo.grey()[copy // 4 :, copy % 4 :], label.points - (copy % 4, copy // 4))
            for photo in lfw.photos
            for label in photo.annotations
            for copy in range(copies)
        )
        path = write_coco(bench.folder / "copies.zip", photos, lfw.landmarks)
        pipeline, *cost = bench.train(path)
        figures = measured(pipeline, bench.public("lfw-test"), replace(face7, outline=None))
        row(f"`lfw-train` x {copies}", [(*cost, *figures)])


def latency(bench):
    """One client posts a photo after another, with a pause of 10 ms between them."""
    photos = sets.pasted(bench.options.data, bench.public("300w-common")).photos

    def p95():
        seconds = []
        for photo in 3 * photos:
            start = time.perf_counter()
            bench.server.post("/v1/detect", content=photo.read_bytes()).raise_for_status()
            seconds.append(time.perf_counter() - start)
            time.sleep(0.01)
        return 1000 * np.quantile(seconds, 0.95)

    idle, address = p95(), bench.submit(bench.options.data / "300w-train.zip")
    while not (bench.server.get(address).json()["stage"] or "").startswith("stage"):
        time.sleep(0.25)
    busy, state = p95(), bench.server.get(address).json()["state"]
    bench.server.post(f"{address}/cancel")
    print(f"detection's p95: {idle:.1f} ms idle, {busy:.1f} ms beside a job that is still {state}")


SECTIONS = {s.__name__: s for s in (whole, subsets, fast, dlib, beetles, growth, latency)}

if __name__ == "__main__":
    options = sets.arguments(__doc__, SECTIONS)
    print("| data | seconds | GB | found | error |\n|---|---|---|---|---|")
    with bench(options) as running:
        for section in options.sections:
            SECTIONS[section](running)
