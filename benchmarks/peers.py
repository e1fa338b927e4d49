"""Calls dlib, MediaPipe and YuNet in their own environment."""

import pickle
import subprocess
from pathlib import Path

import numpy as np

import sets
from canthus.pipeline.faces import Box, Face


class Peers:
    def __init__(self, python):
        if python is None:
            raise SystemExit("This needs --peer-python; see docs/benchmarks.md.")
        command = [python, Path(__file__).with_name("peer_server.py")]
        self._process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)

    def timed(self, name, calls):
        """Call a function of peer_server.py with each tuple. Returns the seconds and results."""
        plain = [
            [
                {"pixels": a.tobytes(), "shape": a.shape} if isinstance(a, np.ndarray) else a
                for a in call
            ]
            for call in calls
        ]
        pickle.dump((name, plain), self._process.stdin)
        self._process.stdin.flush()
        return pickle.load(self._process.stdout)

    def faces(self, name, dataset, *arguments):
        """Return each photo's faces."""
        calls = [(photo.read_bytes(), *arguments) for photo in dataset.photos]
        return [as_faces(found) for _, found in self.timed(name, calls)]


def as_faces(found):
    return [
        Face(Box(*box), score, np.array(points, float), None, None, None)
        for box, score, points in found
    ]


def mesh_to_68(data, peers):
    """Return a ridge regression from Face Mesh's points to the 68, fitted on 300w-train."""
    train, inputs, targets = sets.public(data, "300w-train"), [], []
    for photo, faces in zip(train.photos, peers.faces("mesh_faces", train), strict=True):
        for face in faces:
            centre, size = face.points.mean(axis=0), max(face.box[2:])
            truth = (photo.annotations[0].points - centre) / size
            if np.abs(truth.mean(axis=0)).max() < 0.15:
                inputs += list(((face.points - centre) / size).T)
                targets += list(truth.T)
    inputs = np.array(inputs)
    weights = np.linalg.solve(inputs.T @ inputs + 0.03 * np.eye(468), inputs.T @ targets).T
    return lambda points: weights @ (points - points.mean(axis=0)) + points.mean(axis=0)
