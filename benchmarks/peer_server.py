"""Runs in the peers' own environment, and answers pickled calls on its standard input."""

import os
import pickle
import sys
import tempfile
import time
from functools import cache
from importlib.util import find_spec
from pathlib import Path

import cv2
import dlib
import numpy as np

cv2.setNumThreads(1)
# Importing the package needs pkg_resources, so only its folder is looked up.
WEIGHTS = Path(find_spec("face_recognition_models").origin).parent / "models"
DLIB_FINDER = dlib.get_frontal_face_detector()


def _decoded(data, flag=cv2.IMREAD_COLOR):
    return cv2.imdecode(np.frombuffer(data, np.uint8), flag)


@cache
def _predictor(points):
    return dlib.shape_predictor(str(WEIGHTS / f"shape_predictor_{points}_face_landmarks.dat"))


@cache
def _mesh(faces, still=True):
    import mediapipe

    return mediapipe.solutions.face_mesh.FaceMesh(static_image_mode=still, max_num_faces=faces)


@cache
def _blazeface():
    import mediapipe

    return mediapipe.solutions.face_detection.FaceDetection(0.02, model_selection=1)


@cache
def _yunet(path):
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    return onnxruntime.InferenceSession(path, options)


def _points(shape):
    return [(point.x, point.y) for point in shape.parts()]


def _rectangle(box):
    x, y, width, height = box
    return dlib.rectangle(round(x), round(y), round(x + width), round(y + height))


def dlib_boxed(grey, box, points):
    """Leaves the points as dlib's own objects, so that converting them is not timed."""
    _predictor(points)(grey, _rectangle(box))


def dlib_faces(data, upsampling=0, threshold=0.0, predictor=None):
    """Like every function that finds faces, it returns (box, score, points) for each."""
    grey, predict = _decoded(data, cv2.IMREAD_GRAYSCALE), predictor or _predictor(68)
    boxes, scores, _ = DLIB_FINDER.run(grey, upsampling, threshold)
    return [
        ((box.left(), box.top(), box.width(), box.height()), score, _points(predict(grey, box)))
        for box, score in zip(boxes, scores, strict=True)
    ]


def mesh_faces(data, faces=1, convert=True):
    image = _decoded(data, cv2.IMREAD_COLOR_RGB)
    found = _mesh(faces).process(image).multi_face_landmarks or []
    size = image.shape[1::-1]
    shapes = [
        np.array([(p.x, p.y) for p in face.landmark]) * size - 0.5 for face in found if convert
    ]
    return [
        ((*s.min(axis=0).tolist(), *np.ptp(s, axis=0).tolist()), 1.0, s.tolist()) for s in shapes
    ]


def mesh_frame(rgb, first):
    """Video mode. Returns the first face's points in shares of the frame, still unconverted."""
    if first:
        _mesh(1, False).reset()
    return _MeshPoints(_mesh(1, False).process(rgb).multi_face_landmarks)


class _MeshPoints:
    """Turns into a list only when it is sent, so that converting it is not timed."""

    def __init__(self, faces):
        self._faces = faces or []

    def __reduce__(self):
        return list, ([(p.x, p.y) for face in self._faces for p in face.landmark],)


def blazeface_faces(data):
    image = _decoded(data, cv2.IMREAD_COLOR_RGB)
    height, width = image.shape[:2]
    found = [
        (d.location_data.relative_bounding_box, d.score[0])
        for d in _blazeface().process(image).detections or []
    ]
    return [
        ((b.xmin * width, b.ymin * height, b.width * width, b.height * height), score, [])
        for b, score in found
    ]


def yunet_faces(data, path, threshold=0.6, half=False):
    image = _decoded(data, cv2.IMREAD_REDUCED_COLOR_2 if half else cv2.IMREAD_COLOR)
    image = cv2.copyMakeBorder(
        image, 0, -image.shape[0] % 32, 0, -image.shape[1] % 32, cv2.BORDER_CONSTANT
    )
    session = _yunet(path)
    values = session.run(None, {session.get_inputs()[0].name: cv2.dnn.blobFromImage(image)})
    outputs = {
        output.name: value[0] for output, value in zip(session.get_outputs(), values, strict=True)
    }
    boxes, scores = [], []
    for stride in (8, 16, 32):
        chances = np.sqrt((outputs[f"cls_{stride}"] * outputs[f"obj_{stride}"]).clip(0, 1))[:, 0]
        (cells,) = np.nonzero(chances > threshold)
        rows, columns = np.divmod(cells, image.shape[1] // stride)
        raw = outputs[f"bbox_{stride}"][cells]
        sizes = np.exp(raw[:, 2:]) * stride
        boxes += np.c_[(np.c_[columns, rows] + raw[:, :2]) * stride - sizes / 2, sizes].tolist()
        scores += chances[cells].tolist()
    kept = cv2.dnn.NMSBoxes(boxes, scores, threshold, 0.3)
    return [([value * (1 + half) for value in boxes[i]], scores[i], []) for i in kept]


def dlib_trained(train, test):
    """Train with the defaults on its own detector's boxes. Returns the seconds and test faces."""
    images, shapes = [], []
    for data, points in train:
        grey, centre = (
            _decoded(data, cv2.IMREAD_GRAYSCALE),
            np.mean(points, axis=0).astype(int).tolist(),
        )
        for box in [box for box in DLIB_FINDER(grey, 1) if box.contains(*centre)][:1]:
            images.append(grey)
            parts = [dlib.point(round(x), round(y)) for x, y in points]
            shapes.append([dlib.full_object_detection(box, parts)])
    options = dlib.shape_predictor_training_options()
    options.num_threads = 2
    start = time.perf_counter()
    predictor = dlib.train_shape_predictor(images, shapes, options)
    return time.perf_counter() - start, [dlib_faces(data, predictor=predictor) for data in test]


def main():
    replies = os.fdopen(os.dup(1), "wb")
    noise = tempfile.TemporaryFile()  # noqa: SIM115  # the libraries' banners would spoil the replies
    os.dup2(noise.fileno(), 1)
    while sys.stdin.buffer.peek(1):
        name, calls = pickle.load(sys.stdin.buffer)
        timed = []
        for arguments in calls:
            # Arrays travel as bytes, because the two environments' numpy differ.
            arguments = [
                np.frombuffer(a["pixels"], np.uint8).reshape(a["shape"]).copy()
                if isinstance(a, dict)
                else a
                for a in arguments
            ]
            start = time.perf_counter()
            result = globals()[name](*arguments)
            timed.append((time.perf_counter() - start, result))
        pickle.dump(timed, replies)
        replies.flush()


if __name__ == "__main__":
    main()
