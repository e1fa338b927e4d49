"""Times every other feature through each of its interfaces, on a small input and a large one."""

import io
import shutil
import tempfile
import zipfile
from functools import partial
from pathlib import Path

import cv2
import numpy as np
from websockets.sync.client import connect

import canthus
import sets
from canthus.datasets.reading import read_dataset
from canthus.pipeline.video import VideoWriter
from interfaces import command, once
from serving import serving
from speed import milliseconds, mosaics

FORMATS = {"jsonl": "a.jsonl", "csv": "a.csv", "coco": "a.json", "pts": ".", "cvat": "a.xml"}
FORMATS["label-studio"] = "a.json"


def pictures(data, folder, server):
    model = canthus.load()
    print("| ms | library | HTTP | command line, with its start |\n|---|---|---|---|")
    for name, size in (("640x400", (640, 400)), ("12 MP", (4000, 3000))):
        jpegs = mosaics(data, *size, 3 if size[0] > 640 else 30)
        (folder / "photo.jpg").write_bytes(jpegs[0])
        for call in ("detect", "draw", "crops"):
            own = milliseconds(getattr(model, call), jpegs)
            served = milliseconds(partial(server.send, f"/v1/{call}"), jpegs)
            options = () if call == "detect" else (f"--{call}", folder / "out")
            typed = 1000 * command("detect", folder / "photo.jpg", *options)
            print(f"| {call}, {name} | {own:.1f} | {served:.1f} | {typed:.0f} |", flush=True)


def mean_milliseconds(work, inputs):
    times = [once(partial(work, one)) for one in inputs]
    return 1000 * np.mean(times[2:])


def tracking(data, folder, server):
    print("| ms a frame | library | WebSocket, JPEG | command line, MPEG-4 |\n|---|---|---|---|")
    photo = sets.colour(sets.public(data, "300w-common").photos[0])
    for width, height in ((640, 480), (1920, 1080)):
        scale = height / len(photo)
        frames = [
            cv2.warpAffine(photo, np.array([(scale, 0, shift), (0, scale, 0)]), (width, height))
            for shift in range(200)
        ]
        writer, tracker = VideoWriter(folder / "clip.mp4", 30), canthus.load().tracker()
        for frame in frames:
            writer.write(frame)
        writer.close()
        jpegs = [cv2.imencode(".jpg", frame)[1].tobytes() for frame in frames]
        own = mean_milliseconds(tracker.update, frames)
        with connect(f"ws://127.0.0.1:{server.port}/v1/track", proxy=None) as socket:
            served = mean_milliseconds(lambda jpeg: socket.send(jpeg) or socket.recv(), jpegs)
        typed = command("track", folder / "clip.mp4") - command("detect", folder / "photo.jpg")
        print(
            f"| {height}p | {own:.2f} | {served:.2f} | {1000 * typed / len(frames):.2f} |",
            flush=True,
        )


def exports(data, folder, server):
    print("| seconds | images | detect and write | read back | upload |\n|---|---|---|---|---|")
    photos = sets.public(data, "300w-common").photos
    for count in (50, 2000):
        for form, output in FORMATS.items():
            shutil.rmtree(images := folder / "images", ignore_errors=True)
            images.mkdir()
            for number in range(count):
                (images / f"{number}.jpg").write_bytes(photos[number % len(photos)].read_bytes())
            cells = [command("detect", images, "--format", form, "-o", images / output)]
            if form != "jsonl":
                with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
                    for file in images.iterdir():
                        archive.write(file, file.name)
                cells.append(once(partial(read_dataset, images)))
                cells.append(once(partial(server.json, "/v1/datasets", packed.getvalue())))
            print(
                f"| {form} | {count} | {' | '.join(f'{cell:.2f}' for cell in cells)} |", flush=True
            )


def evaluation(data, folder, server):
    for name in ("300w-ibug", "300w-train"):
        print(f"evaluate {name}: {command('evaluate', data / f'{name}.zip'):.1f} s")
    for name in ("300w-ibug", "lfw-train"):
        taken = command("datasets", "add", data / f"{name}.zip", "--data-dir", folder / "data")
        print(f"datasets add {name}: {taken:.1f} s")


SECTIONS = {section.__name__: section for section in (pictures, tracking, exports, evaluation)}

if __name__ == "__main__":
    options = sets.arguments(__doc__, SECTIONS)
    with tempfile.TemporaryDirectory() as name, serving(Path(name), "--no-worker") as (server, _):
        for section in options.sections:
            (Path(name) / "photo.jpg").write_bytes(sets.faceless(options.data)[0])
            SECTIONS[section](options.data, Path(name), server)
