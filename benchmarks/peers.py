"""Calls dlib, MediaPipe and YuNet in their own environment."""

import pickle
import subprocess
from pathlib import Path

import numpy as np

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
