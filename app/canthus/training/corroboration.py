"""Learns how much the points' confidence adds to the finder's word that a face is there."""

import numpy as np
from scipy.optimize import minimize

from canthus.datasets.dataset import Photo
from canthus.pipeline.confidence import MOST_CORROBORATION, Corroboration
from canthus.pipeline.pipeline import Pipeline, log_odds_of, size_of
from canthus.pipeline.query import DEFAULT_MIN_FACE
from canthus.training.evaluation.boxes import FOUND_OVERLAP, overlaps
from canthus.training.progress import Progress

_LEAST_SCORE = 0.1
# A face that overlaps every label by less is a false one.
_CLEAR = 0.1
# Of each kind, true and false.
_FEWEST = 30


def learn_corroboration(
    pipeline: Pipeline, photos: list[Photo], progress: Progress
) -> Corroboration | None:
    """By logistic regression, on kept-back photos in which every face is labelled."""

    def judged(photo: Photo) -> list[tuple[float, float, bool]]:
        labels = [label for label in photo.annotations if label.box is not None]
        boxes, rows = [label.box for label in labels if label.box is not None], []
        for face in pipeline.search(photo.grey(), DEFAULT_MIN_FACE, None, _LEAST_SCORE):
            shared = overlaps(face.box, boxes)
            true = any(
                s > FOUND_OVERLAP and not x.ignore for s, x in zip(shared, labels, strict=True)
            )
            if size_of(face) >= DEFAULT_MIN_FACE and (true or shared.max(initial=0) < _CLEAR):
                rows.append((log_odds_of(face.score), float(face.confidence.mean()), true))
        return rows

    rows = [row for found in progress.map(judged, photos, chunk=4) for row in found]
    log_odds, sureness, true = np.reshape(rows, (-1, 3)).T
    if min(true.sum(), (1 - true).sum()) < _FEWEST:
        return None

    def loss(weights: np.ndarray) -> float:
        added = np.minimum(weights[0] * sureness + weights[1], MOST_CORROBORATION)
        return float(np.logaddexp(0, (log_odds + added) * (1 - 2 * true)).mean())

    gain, shift = minimize(loss, (1.0, 0.0), method="Powell", bounds=((0, 4), (-2, 1))).x.tolist()
    return Corroboration(gain, shift)
