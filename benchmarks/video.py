"""The tracker beside frame-by-frame detection and MediaPipe's video mode, on made-up clips."""

import os
import time
from collections import defaultdict
from types import SimpleNamespace

import cv2
import numpy as np

import canthus
import sets
from peers import Peers, mesh_to_68

FRAMES = 60
SIZE = (640, 480)
NOISE = 4
OCCLUDED = range(25, 35)


def clip(photo, rng, motion, occluded=()):
    """Return RGB frames and their true points. A `motion` of 1 peaks at 12 pixels a frame."""
    image, points = sets.colour(photo)[..., ::-1].copy(), photo.annotations[0].points
    centre, phases = points.mean(axis=0), rng.uniform(0, 2 * np.pi, 4)
    frames, truths = [], []
    for number in range(FRAMES):
        x, y, roll, growth = motion * np.sin(phases + number / np.array((10, 13, 11, 17)))
        matrix = cv2.getRotationMatrix2D(centre.tolist(), 15 * roll, np.exp(0.15 * growth))
        matrix[:, 2] += np.divide(SIZE, 2) - centre + (120 * x, 60 * y)
        frame = cv2.warpAffine(image, matrix, SIZE, borderMode=cv2.BORDER_REPLICATE)
        truths.append(points @ matrix[:, :2].T + matrix[:, 2])
        if number in occluded:
            (left, top), (right, bottom) = truths[-1].min(axis=0), truths[-1].max(axis=0)
            cv2.rectangle(
                frame, (int(left), int(top) - 40), (int(right), int(bottom)), (90,) * 3, -1
            )
        noise = NOISE * rng.standard_normal((*frame.shape[:2], 1), np.float32)
        frames.append((frame + noise).clip(0, 255).round().astype(np.uint8))
    return frames, np.array(truths)


def nearest(faces, truth):
    """Return the face on the truth, if there is one."""
    gaps = [np.abs(face.points - truth).mean() / np.ptp(truth[:, 0]) for face in faces]
    return faces[np.argmin(gaps)] if min(gaps, default=1) < 0.2 else None


def ours(update, frames, truths):
    seconds, points = [], np.full(truths.shape, np.nan)
    for number, frame in enumerate(frames):
        began = time.perf_counter()
        faces = update(frame)
        seconds.append(time.perf_counter() - began)
        if face := nearest(faces, truths[number]):
            points[number] = face.points
    return seconds, points


def mediapipe(peers, to_68, frames, truths):
    timed = peers.timed("mesh_frame", [(frame, not n) for n, frame in enumerate(frames)])
    points = np.full(truths.shape, np.nan)
    for number, (_, shares) in enumerate(timed):
        faces = [SimpleNamespace(points=to_68(np.array(shares) * SIZE - 0.5))] if shares else []
        if face := nearest(faces, truths[number]):
            points[number] = face.points
    return [seconds for seconds, _ in timed], points


def compare(photos, contenders):
    """Errors and jitter are in % of the eye distance, on the frames that all contenders found."""
    print("| clip | | jitter | error | found, % | ms: median / mean / p95 |")
    print("|---|---|---|---|---|---|")
    for label, motion in (("still", 0), ("slow", 0.05), ("fast", 1)):
        rng, figures, times = np.random.default_rng(0), defaultdict(list), defaultdict(list)
        for photo in photos:
            frames, truths = clip(photo, rng, motion)
            eyes = np.linalg.norm(truths[:, 36] - truths[:, 45], axis=1)[:, None, None]
            runs = {name: run(frames, truths) for name, run in contenders.items()}
            misses = {name: 100 * (points - truths) / eyes for name, (_, points) in runs.items()}
            shared = np.isfinite(sum(misses.values())[:, 0, 0])
            for name, miss in misses.items():
                times[name] += runs[name][0][1:]
                if shared.sum() > 1:
                    jitter = np.linalg.norm(np.diff(miss[shared], axis=0), axis=2).mean()
                    error = np.linalg.norm(miss[shared], axis=2).mean()
                    figures[name].append((jitter, error, 100 * np.isfinite(miss).mean()))
        for name, rows in figures.items():
            jitter, error, found = np.mean(rows, axis=0)
            taken = 1000 * np.array(times[name])
            print(
                f"| {label} | {name} | {jitter:.3f} | {error:.3f} | {found:.1f} | "
                f"{np.median(taken):.2f} / {taken.mean():.2f} / {np.quantile(taken, 0.95):.2f} |",
                flush=True,
            )


def occlusions(photos, model):
    rng, kept = np.random.default_rng(1), []
    for photo in photos:
        (frames, truths), tracker = clip(photo, rng, 0.5, OCCLUDED), model.tracker()
        faces = [nearest(tracker.update(f), truth) for f, truth in zip(frames, truths, strict=True)]
        kept.append(bool(faces[-1]) and len({face.id for face in faces if face}) == 1)
    print(f"One id through {len(OCCLUDED)} hidden frames: {sum(kept)} of {len(kept)} clips")


def main():
    options = sets.arguments(__doc__, ("clips", "occlusions"))
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    model, photos = canthus.load("face68"), sets.public(options.data, "300w-common").photos[::18]
    if "clips" in options.sections:
        peers = Peers(options.peer_python)
        to_68 = mesh_to_68(options.data, peers)
        contenders = {
            "tracker": lambda *clip: ours(model.tracker().update, *clip),
            "frame by frame": lambda *clip: ours(model.detect, *clip),
            "MediaPipe": lambda *clip: mediapipe(peers, to_68, *clip),
        }
        compare(photos, contenders)
    if "occlusions" in options.sections:
        occlusions(photos, model)


if __name__ == "__main__":
    main()
