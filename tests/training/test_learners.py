"""The risks equal their definitions, and the solvers minimise them."""

from itertools import islice

import numpy as np
import pytest
from scipy.optimize import LinearConstraint, minimize
from sklearn.svm import LinearSVC

from canthus.errors import InvalidInputError
from canthus.pipeline.parts.appearance import Hog
from canthus.pipeline.parts.deformation import Springs
from canthus.training.parts.latent import HingeProblem, Mixture, Template
from canthus.training.parts.losses import MeanPointLoss
from canthus.training.solvers import bmrm
from canthus.training.solvers.bmrm import Bmrm, iterates
from canthus.training.solvers.risk import mean_risk, penalty
from canthus.training.solvers.sgd import Sgd
from training import marks
from training.marks import PARENTS, REACH, REGIONS, marks_problem, solved


def objective(problem, weights, regularisation):
    return (
        penalty(weights, regularisation) + mean_risk(problem, weights, range(problem.examples))[0]
    )


@pytest.mark.parametrize("loss", marks.LOSSES)
@pytest.mark.parametrize("deformation", marks.DEFORMATIONS)
@pytest.mark.parametrize("appearance", marks.APPEARANCES)
def test_risk_and_subgradient_equal_brute_force(appearance, deformation, loss):
    problem = marks_problem(appearance, 3, 1, deformation, loss)
    options = marks.placements(problem)
    for example, (truth, scale) in enumerate(zip(problem.frames, (1, 0.03, 1), strict=True)):
        rows = marks.joint_features(problem, truth, options)
        # Like learned weights, these are zero where no feature can be.
        weights = np.random.default_rng(example).normal(size=problem.size) * rows.any(axis=0)
        weights *= 1.5 / (rows @ weights).std()  # so that neither score nor loss decides alone
        rows -= marks.joint_features(problem, truth, truth.nearest[None])
        risks = marks.losses(loss, truth, options) + rows @ weights
        risk, indices, values = problem.subgradient(example, np.float32(weights / scale), scale)
        assert risk == pytest.approx(risks.max(), abs=2e-3)
        gradient = np.bincount(indices, values, problem.size)
        np.testing.assert_allclose(gradient, rows[risks.argmax()], atol=1e-5)


@pytest.mark.parametrize("solver", [Sgd(8), Bmrm(0.1)], ids=["sgd", "bmrm"])
@pytest.mark.parametrize("appearance", ["lbp_pyramid", "intensities", "hog"])
def test_the_learner_places_drawn_marks_exactly(appearance, solver):
    problem = marks_problem(appearance, 150, 1)
    weights = solved(problem, solver)
    model, _ = problem.model(weights)
    assert (weights[problem.penalising] <= 0).all()
    for truth in problem.frames + marks_problem(appearance, 30, 2).frames:
        scores = model.scores(model.appearance.encode(truth.frame.astype(np.float32)))
        _, places = model.deformation.maximise(scores, model.deformation_weights)
        np.testing.assert_array_equal(places, truth.nearest)


@pytest.fixture(scope="module")
def small():
    """A problem, a lambda, and the least objective by a general solver on all its constraints."""
    problem, regularisation = marks_problem("few_weights", 3, 1, loss="mean"), 3.0
    options, rows, losses = marks.placements(problem), [], []
    for truth in problem.frames:
        right = marks.joint_features(problem, truth, truth.nearest[None])
        rows.append(marks.joint_features(problem, truth, options) - right)
        losses.append(marks.losses("mean", truth, options))
    # The variables are the weights, then a slack for each example.
    size, count = problem.size, problem.examples
    margins = np.c_[-np.vstack(rows), np.repeat(np.eye(count), len(options), axis=0)]
    found = minimize(
        lambda x: (
            regularisation / 2 * x[:size] @ x[:size] + x[size:].mean(),
            np.r_[regularisation * x[:size], np.full(count, 1 / count)],
        ),
        np.r_[np.zeros(size), np.full(count, 10)],
        jac=True,
        method="SLSQP",
        bounds=[(None, 0 if i in problem.penalising else None) for i in range(size + count)],
        constraints=LinearConstraint(margins, np.concatenate(losses)),
        options={"ftol": 1e-10, "maxiter": 500},
    )
    assert found.success
    return problem, regularisation, found.fun


def test_bmrm_reaches_a_general_qp_solvers_objective(small):
    problem, regularisation, least = small
    weights, notes = Bmrm(1e-4).solve(problem, regularisation, lambda _: None)
    assert notes["gap"] <= 1e-4
    assert objective(problem, weights, regularisation) == pytest.approx(notes["objective"])
    assert notes["objective"] == pytest.approx(least, rel=1.1e-4)


@pytest.mark.parametrize("planes", [6, 200])
def test_bmrms_bound_holds_and_rises_even_when_planes_are_merged(small, planes, monkeypatch):
    monkeypatch.setattr(bmrm, "_MOST_PLANES", planes)
    problem, regularisation, least = small
    states = list(islice(iterates(problem, regularisation), 150))
    assert all(state.bound - 1e-5 <= least <= state.objective + 1e-5 for state in states)
    assert states[-1].gap < min(0.02, states[10].gap)


@pytest.mark.parametrize("t0", ["derived", "search", 30.0])
def test_sgd_approaches_that_objective(small, t0):
    problem, regularisation, least = small
    early, late = (
        objective(problem, solved(problem, Sgd(epochs, t0=t0), regularisation), regularisation)
        for epochs in (10, 1500)
    )
    assert least <= late < min(early, 1.01 * least)


def test_the_search_for_t0_beats_a_poor_choice():
    problem = marks_problem("intensities", 200, 1)
    weights, notes = Sgd(1, t0="search").solve(problem, 0.01, lambda _: None)
    assert 1 < notes["t0"] < 1e7
    for t0 in (1.0, 1e7):
        poor = solved(problem, Sgd(1, t0=t0))
        assert objective(problem, weights, 0.01) < objective(problem, poor, 0.01)


@pytest.mark.parametrize("result", [lambda dx: 1.0, lambda dx: dx, lambda dx: dx * np.nan])
def test_a_users_loss_is_checked(result):
    problem = marks_problem("lbp_pyramid", 5, 1)
    loss = MeanPointLoss(lambda name, dx, dy: result(dx), ("a", "b", "c"))
    with pytest.raises(InvalidInputError, match="The loss must"):
        solved(type(problem)(problem.appearance, problem.deformation, loss, problem.frames), Sgd(1))


def test_the_seed_decides_the_weights():
    problem = marks_problem("lbp_pyramid", 20, 1)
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
        assert score == pytest.approx(totals[tree] + model.biases[tree], abs=0.1)  # 8-bit filters
        results.append((score, own))
    (score, places), (mirrored_score, mirrored_places) = results
    assert mirrored_score == pytest.approx(score, abs=0.01)
    np.testing.assert_array_equal(mirrored_places, (8, 0) + places * (-1, 1))
