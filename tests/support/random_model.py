"""A small model with random weights that uses every stored class."""

import numpy as np

from canthus.pipeline.confidence import (
    FACE_EVIDENCE,
    POINT_EVIDENCE,
    Confidence,
    Corroboration,
    Ruler,
)
from canthus.pipeline.finding.cascade import Cascade
from canthus.pipeline.finding.scanner import Scanner
from canthus.pipeline.finding.verifier import Verifier
from canthus.pipeline.head import ANGLE_TERMS, Head
from canthus.pipeline.layers import Convolution, Dense
from canthus.pipeline.outline import BOUND_TERMS, Outline
from canthus.pipeline.parts.appearance import Hog, LbpPyramid
from canthus.pipeline.parts.deformation import Springs, Table
from canthus.pipeline.parts.model import PartModel
from canthus.pipeline.parts.patches import BlockHog, Derivatives, Intensities, LbpHistogram
from canthus.pipeline.pipeline import Pipeline
from canthus.pipeline.stages.bsvr import Bsvr, ShapeRegression
from canthus.pipeline.stages.placement import NormalizedFrame, Placement, View
from canthus.pipeline.stages.refinement import Descriptors, Refinement

MEAN = np.array([-0.2 - 0.2j, 0.2 - 0.2j, 0j, 0.3j])


def random_pipeline(seed=0):
    """Return a model of four points, with random weights, that uses every stored class."""
    rng = np.random.default_rng(seed)

    def small(*shape, kind=np.float32):
        return rng.normal(0, 0.02, shape).astype(kind)

    def parts(appearance, region, weights):
        springs = Springs(
            np.array([-1, 0, 1]), np.tile(region, (3, 1)), np.tile((-2, -2, 3, 3), (3, 1))
        )
        return PartModel(appearance, springs, weights, -np.abs(small(12)), np.zeros(1))

    def regression(sources, targets):
        weights = small(2 * len(targets), 2 * len(sources), kind=float)
        return ShapeRegression(
            np.array(sources), np.array(targets), MEAN[sources], weights, MEAN[targets].view(float)
        )

    def dense(groups, inputs):
        return Dense.of(
            small(groups, inputs, 16) / 9, small(groups, 16), small(groups, inputs), rectify=False
        )

    def tabled(kind):
        appearance = kind(np.full((2, 2), 6))
        table = Table(np.array([-1, 0]), np.array([(4, 4, 7, 6), (9, 4, 11, 7)]))
        model = PartModel(appearance, table, small(appearance.size), small(table.size), np.zeros(1))
        frame = NormalizedFrame(12.0, 8.0, 8.0, *appearance.frame_for(table.regions)[1:])
        return Placement(model, frame, (View(np.array([0, 1]), MEAN),), 0.1)

    hog, lbp = Hog(3, 4, 2), LbpPyramid(np.full((3, 2, 2), 6))
    roaming = parts(hog, (0, 0, 512, 512), small(hog.size))
    scanner = Scanner(roaming, 16.0, np.zeros(1, complex), np.ones(1, complex), -1.0)
    layers = (
        Convolution.of(small(4, 4, 1, 16), small(16), 4, rectify=True),
        Convolution.of(small(4, 4, 16, 5), small(5), 1, rectify=False),
    )
    placing = parts(lbp, (4, 4, 13, 13), rng.integers(-9, 9, lbp.size, np.int8))
    frame = NormalizedFrame(12.0, 8.0, 8.0, *lbp.frame_for(placing.deformation.regions)[1:])
    bsvr = Bsvr(regression([0, 1, 3], [2]), regression([0, 1], [2, 3]))
    descriptors = Descriptors(np.arange(4), 24.0, 3, 2, 4.0)
    return Pipeline(
        tuple("abcd"),
        np.c_[MEAN.real, MEAN.imag],
        Cascade(scanner, (Verifier(16, layers, -5.0),)),
        (
            Placement(placing, frame, (View(np.array([0, 1, 3]), MEAN, bsvr),), 0.1),
            *map(tabled, (Intensities, Derivatives, LbpHistogram, BlockHog)),
            Refinement(4, descriptors, dense(4, 32), (dense(1, 72),), small(4, 32)),
        ),
        Confidence(
            Ruler(np.array([1, -1, 0, 0j]), 0.1),
            small(4, 4 * POINT_EVIDENCE + FACE_EVIDENCE, kind=float),
        ),
        Head(
            small(3, 8, kind=float).view(complex),
            np.eye(2, ANGLE_TERMS + 8),
            np.outer((-1.0, 1), np.ones(4)),
        ),
        Outline(np.outer((0.0, 0, 1, 1), np.arange(BOUND_TERMS + 8) == BOUND_TERMS - 1)),
        Corroboration(2.0, -0.5),
    )
