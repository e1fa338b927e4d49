"""The risks equal their definitions, and the solver minimises them."""

import numpy as np
import pytest
from sklearn.svm import LinearSVC

from canthus.pipeline.parts.appearance import Hog, LbpPyramid
from canthus.pipeline.parts.deformation import Springs
from canthus.training.parts.latent import HingeProblem, Mixture, Template
from canthus.training.parts.layout import frame_around
from canthus.training.parts.structured import Labelled, NormalisedDeviation, StructuredProblem
from canthus.training.solvers.sgd import Sgd
from kernels import brute_force

PARENTS = np.array([-1, 0, 0])
REGIONS = np.array([(0, 0, 4, 3), (6, 0, 9, 4), (2, 6, 6, 9)])
REACH = np.array([(0, 0, 1, 1), (4, -2, 8, 3), (0, 4, 5, 8)])
APPEARANCES = {"lbp": LbpPyramid(np.tile([(5, 5), (6, 6)], (3, 1, 1))), "hog": Hog(3, 3, 2)}
each_appearance = pytest.mark.parametrize("appearance", APPEARANCES.values(), ids=APPEARANCES)


def marks_problem(appearance, count, seed):
    """Each part is a mark of its own on faint noise, at a random allowed place."""
    frame, regions = frame_around(appearance, REGIONS, 16)
    options = brute_force.placements(PARENTS, regions, REACH)
    marks = np.random.default_rng(0).integers(60, 256, (3, 4, 4))
    rng, frames = np.random.default_rng(seed), []
    for nearest in rng.choice(options, count):
        grey = rng.integers(0, 30, (frame.height, frame.width), np.uint8)
        corners = (appearance.offset + appearance.stride * nearest - 1.5).astype(int)
        for (x, y), mark in zip(corners, marks, strict=True):
            grey[y : y + 4, x : x + 4] = mark
        places = (nearest + rng.uniform(-0.4, 0.4, (3, 2))) @ (1, 1j)
        frames.append(Labelled(grey, places, nearest, 2.5))
    return StructuredProblem(
        appearance, Springs(PARENTS, regions, REACH), NormalisedDeviation(), frames
    )


def losses(truth, options):
    def deviation(places):
        return np.abs(places @ (1, 1j) - truth.places).mean(axis=-1)

    return truth.unit * (deviation(options) - deviation(truth.nearest))


def joint_feature(problem, encoded, places):
    looks = np.bincount(*problem.appearance.features(encoded, places), problem.appearance.size)
    springs = brute_force.spring_features(PARENTS, REACH, places).ravel()
    return np.r_[looks, springs * problem.deformation_gain]


def solved(problem, solver, regularisation=0.01):
    return solver.solve(problem, regularisation, lambda _: None)


def test_loss_augmented_inference_equals_brute_force():
    problem, rng = marks_problem(APPEARANCES["lbp"], 10, 1), np.random.default_rng(2)
    options = brute_force.placements(PARENTS, problem.deformation.regions, REACH)
    for truth in problem.frames:
        scores = rng.standard_normal((4, *truth.frame.shape), np.float32)
        springs = rng.standard_normal((3, 4), np.float32) / 4
        totals = brute_force.totals(scores, PARENTS, REACH, springs, options) + losses(
            truth, options
        )
        worst, places = problem.loss.most_violated(
            scores, problem.deformation, springs.ravel(), truth
        )
        assert worst == pytest.approx(totals.max(), abs=1e-4)
        np.testing.assert_array_equal(places, options[totals.argmax()])


@each_appearance
@pytest.mark.parametrize("scale", [1.0, 0.03])
def test_risk_and_subgradient_equal_brute_force(appearance, scale):
    problem = marks_problem(appearance, 2, 1)
    options = brute_force.placements(PARENTS, problem.deformation.regions, REACH)
    for example, truth in enumerate(problem.frames):
        encoded = appearance.encode(truth.frame.astype(np.float32))
        # Like learned weights, these are zero where no feature can be.
        reachable = (
            sum(np.abs(joint_feature(problem, encoded, places)) for places in options[::3]) > 0
        )
        weights = np.random.default_rng(example).normal(0, 0.3, problem.size) * reachable
        right = joint_feature(problem, encoded, truth.nearest)
        margins = [
            weights @ (joint_feature(problem, encoded, places) - right) for places in options
        ]
        risks = losses(truth, options) + margins
        risk, indices, values = problem.subgradient(example, np.float32(weights / scale), scale)
        assert risk == pytest.approx(risks.max(), abs=1e-3)
        expected = joint_feature(problem, encoded, options[risks.argmax()]) - right
        np.testing.assert_allclose(np.bincount(indices, values, problem.size), expected, atol=1e-6)


@each_appearance
def test_the_learner_places_drawn_marks_exactly(appearance):
    problem = marks_problem(appearance, 150, 1)
    weights = solved(problem, Sgd(8))
    model, _ = problem.model(weights)
    assert (weights[problem.penalising] <= 0).all()
    for truth in problem.frames + marks_problem(appearance, 30, 2).frames:
        scores = model.scores(appearance.encode(truth.frame.astype(np.float32)))
        _, places = model.deformation.maximise(scores, model.deformation_weights)
        np.testing.assert_array_equal(places, truth.nearest)


def test_the_seed_decides_the_weights():
    problem = marks_problem(APPEARANCES["lbp"], 20, 1)
    first, again, other = (solved(problem, Sgd(2, seed)).tobytes() for seed in (5, 5, 6))
    assert first == again != other


def hinge_problem(penalising=()):
    rng = np.random.default_rng(0)
    rows = rng.standard_normal((640, 12), np.float32)
    labels = np.sign(rows @ np.linspace(-1, 1, 12) + rng.normal(size=640)).astype(np.float32)
    return HingeProblem(rows, labels, np.array(penalising, np.int64))


@pytest.mark.parametrize("regularisation", [0.003, 0.1])
def test_sgd_reaches_liblinears_objective(regularisation):
    problem = hinge_problem()
    rows, labels = problem.rows, problem.labels

    def objective(weights):
        return (
            regularisation / 2 * weights @ weights
            + (1 - labels * (rows @ weights)).clip(min=0).mean()
        )

    cost = 1 / (regularisation * len(rows))
    peer = LinearSVC(C=cost, loss="hinge", fit_intercept=False, max_iter=100_000, random_state=0)
    best = objective(peer.fit(rows, labels).coef_[0])
    assert objective(solved(problem, Sgd(200), regularisation)) == pytest.approx(best, rel=0.005)


def test_penalising_weights_never_turn_positive():
    free, held = (solved(hinge_problem(indices), Sgd(20)) for indices in ((), (0, 11)))
    assert free[11] > 0.3
    assert -0.05 < held[11] <= 0
    assert held[0] < -0.3


def test_a_mirrored_view_scores_its_samples_as_its_template_does():
    hog, rng = Hog(3, 4, 2), np.random.default_rng(0)
    template = Template(hog, Springs(PARENTS, REGIONS, REACH), mirrored=True)
    template.weights = rng.standard_normal(len(template.weights), np.float32)
    mixture = Mixture([template], last_column=8)
    model = mixture.model()
    frame = rng.uniform(0, 255, hog.frame_for(REGIONS)[1:]).astype(np.float32)
    results = []
    for tree, shown in enumerate((frame, frame[:, ::-1].copy())):
        encoded = hog.encode(shown)
        totals, places = model.deformation.maximise(
            model.scores(encoded), model.deformation_weights
        )
        own = places[mixture.parts(tree)]
        score = mixture.sample(encoded, tree, own).features @ template.weights
        assert score == pytest.approx(totals[tree] + model.biases[tree], abs=1e-3)
        results.append((score, own))
    (score, places), (mirrored_score, mirrored_places) = results
    assert mirrored_score == pytest.approx(score, abs=0.01)
    np.testing.assert_array_equal(mirrored_places, (8, 0) + places * (-1, 1))
