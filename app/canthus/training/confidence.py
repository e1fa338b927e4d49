"""Learns each point's confidence from the errors on kept-back faces, plain and altered."""

import numpy as np
from scipy import sparse
from sklearn.linear_model import LogisticRegression

from canthus.arrays import Bools, Floats
from canthus.pipeline.confidence import FACE_EVIDENCE, POINT_EVIDENCE, Confidence, evidence
from canthus.pipeline.pipeline import Pipeline
from canthus.training.material import Material
from canthus.training.progress import Progress
from canthus.training.stages.starts import run

_MOST_POINTS = 300_000
_MOST_DRAWS = 6000
# In windows: points this near tend to be covered, and to go astray, together.
_NEIGHBOURHOOD = 0.12


def learn_confidence(pipeline: Pipeline, material: Material, progress: Progress) -> Confidence:
    """The weights are shared by all points, but for a bias, so that few faces suffice."""
    count = len(material.reference)

    def drawn(index: int) -> tuple[Floats, Bools, Bools]:
        rng = material.rng(20, index)
        variation = material.recipe.variation if index % 3 == 0 else None
        example = material.draw(material.kept[index % len(material.kept)], variation, 160, rng)
        _, _, estimate, log_odds = run(pipeline, example, material, rng)
        window, shape, cues, moves = estimate
        values = evidence(cues, moves, material.ruler(shape), abs(window.axis), log_odds)
        near = material.errors(example, estimate.points) <= material.recipe.tolerance
        return values, near, example.labelled

    draws = min(_MOST_POINTS // count, _MOST_DRAWS, 30 * len(material.kept))
    values, near, labelled = map(np.array, zip(*progress.compute(drawn, range(draws)), strict=True))
    centre, spread = values.mean(axis=0), values.std(axis=0)
    centre[-1] = 0
    spread[:-FACE_EVIDENCE] = np.tile(
        spread[:-FACE_EVIDENCE].reshape(count, -1).mean(axis=0), count
    )
    standard = (values - centre) / (spread + 1e-3)

    # Three ways to pool each kind of evidence: the point, its neighbours, and all points.
    closeness = np.exp(
        -0.5 * (np.abs(material.reference[:, None] - material.reference) / _NEIGHBOURHOOD) ** 2
    )
    pools = np.array(
        [
            np.eye(count),
            closeness / closeness.sum(axis=1, keepdims=True),
            np.full((count, count), 1 / count),
        ]
    )
    own = standard[:, :-FACE_EVIDENCE].reshape(draws, count, POINT_EVIDENCE)
    pooled = np.concatenate([pool @ own for pool in pools], axis=2)
    faces, points = np.nonzero(labelled)
    design = sparse.hstack(
        [
            np.c_[pooled[faces, points], standard[faces, -FACE_EVIDENCE:-1]],
            sparse.eye(count, format="csr")[points],
        ],
        "csr",
    )
    # One made-up row of each kind keeps the fit finite when every point is near.
    design = sparse.vstack([design, sparse.csr_matrix((2, design.shape[1]))])
    fit = LogisticRegression(C=0.3, max_iter=300).fit(
        design, np.r_[near[faces, points], True, False]
    )
    on_pools, on_face, biases = np.split(fit.coef_[0], [pooled.shape[2], design.shape[1] - count])

    on_points = np.einsum("pij,pk->ijk", pools, on_pools.reshape(len(pools), -1)).reshape(count, -1)
    weights = np.c_[on_points, np.tile(np.r_[on_face, 0], (count, 1))] / (spread + 1e-3)
    weights[:, -1] = biases + fit.intercept_[0] - weights @ centre
    return Confidence(material.ruler, np.ascontiguousarray(weights))
