"""The thesis's study on the LFW sets, printed beside its own figures as Markdown tables."""

import time
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np

import sets
from canthus.jobs.recipes import read_recipe
from canthus.pipeline.mipmap import Mipmap
from canthus.pipeline.pipeline import Pipeline, window_of
from canthus.pipeline.stages.placement import ON_GRID
from canthus.training.derived import with_derived
from canthus.training.evaluation.curves import plot_curves
from canthus.training.evaluation.dataset import matched
from canthus.training.evaluation.points import evaluate_points, ruler_length, summary
from canthus.training.examples import PixelFile
from canthus.training.material import prepare
from canthus.training.progress import Progress
from canthus.training.recipe import Recipe
from canthus.training.reference import reference_for
from canthus.training.shapes import as_points, as_xy, into
from canthus.training.solvers.bmrm import iterates
from canthus.training.solvers.risk import mean_risk, penalty
from canthus.training.solvers.sgd import Sgd
from canthus.training.sources import gather
from canthus.training.stages.frames import cut_frames
from canthus.training.stages.structured import structured_problem
from canthus.training.trainer import Run, train

ROOT = Path(__file__).parents[1]
QUIET = Progress()
# As in the thesis: one frame for each face, in its detector's box.
PLAIN = {
    "jitter": {"shift": 0, "scale": 0, "roll": 0},
    "samples": None,
    "outliers": 0,
    "t0": "search",
    "epochs": 8,
    "lambdas": [0.01, 0.03, 0.1],
}
# Each is a recipe, and the fields that replace those of PLAIN; with None it stays as committed.
EXPERIMENTS = {
    "binary SVMs": (
        "nose_star",
        {"kind": "independent", "epochs": 3, "lambdas": [1e-3, 0.01, 0.1]},
    ),
    "A.1 table": ("nose_star", {"deformation": "table"}),
    "A.2 displacement": ("nose_star", {}),
    "A.3 face centre": ("centre_star", {}),
    "A.4 intensities": ("nose_star", {"appearance": "intensities", "lambdas": [1e-4, 1e-3, 0.01]}),
    "A.5 derivatives": ("nose_star", {"appearance": "derivatives", "lambdas": [1e-4, 1e-3, 0.01]}),
    "A.6 LBP histogram": (
        "nose_star",
        {"appearance": "lbp_histogram", "lambdas": [1e-5, 1e-4, 1e-3]},
    ),
    "A.7 HOG": ("nose_star", {"appearance": "hog", "lambdas": [1e-5, 1e-4, 1e-3]}),
    "A.3, loss 4.4": ("centre_star", {"loss": "normalised", "lambdas": [0.002, 0.006, 0.02]}),
    "A.3, loss 7.1": ("centre_star", {"loss": "maximal", "lambdas": [0.01, 0.03, 0.1]}),
    "corner tree": ("corner_tree", {}),
    "A.3 as committed": ("centre_star", None),
}
BY_POINT = ("left_eye", "right_eye", "mouth")


def recipe_of(name, changes):
    fields = read_recipe(ROOT / "recipes" / "thesis" / f"{name}.toml").model_dump(
        exclude_unset=True
    )
    if changes is not None:
        fields["stages"][0] |= PLAIN | changes
        del fields["mirror"]
    if fields["stages"][0]["kind"] == "independent":
        del fields["stages"][0]["loss"]
    return Recipe.model_validate(fields)


def lfw(data):
    return {name: sets.public(data, name) for name in ("lfw-train", "lfw-val", "lfw-test")}


def datasets_of(data, recipe):
    return {name: with_derived(dataset, recipe.points) for name, dataset in lfw(data).items()}


def on_grid(pipeline):
    return replace(pipeline, stages=(replace(pipeline.stages[0], sharpness=ON_GRID),))


def against_rounded_truth(pipeline, result):
    """Move each label to the nearest pixel of the normalized frame."""
    stage, truth = pipeline.stages[0], result.truth
    window, (origin, step) = (
        window_of(truth.annotation.box),
        stage.frame.grid(stage.model.appearance),
    )
    rounded = np.round((into(window, truth.points) - origin) / step) * step + origin
    truth = truth._replace(points=window.centre + window.axis * rounded)
    misses = np.abs(as_points(result.face.points) - truth.points)
    return replace(result, errors=100 * misses / ruler_length(pipeline, truth))


def table(title, heads, rows):
    print(f"\n{title}\n\n| | {' | '.join(heads)} |\n|---{'|---' * len(heads)}|")
    for name, cells in rows.items():
        texts = (f"{cell:.2f}" if isinstance(cell, float) else str(cell) for cell in cells)
        print(f"| {name} | {' | '.join(texts)} |", flush=True)


def experiments(data):
    """Algorithm 1 for each experiment: Tables 4.4 to 4.6 and A.22 to A.24, and the curves."""
    overall, means, maxima, curves = {}, {}, {}, {}
    for label, (name, changes) in EXPERIMENTS.items():
        recipe = recipe_of(name, changes)
        datasets = datasets_of(data, recipe)
        pipeline, facts = train(recipe, lfw(data), Run(lender=None))
        (search,) = facts["lambda_search"].values()
        print(
            f"{label}: validation error by lambda",
            {s["lambda"]: s["validation_error"] for s in search},
            flush=True,
        )
        best = min(search, key=lambda tried: tried["validation_error"])
        objects = matched(pipeline, datasets["lfw-test"])
        fine, coarse = (
            evaluate_points(p, objects, QUIET, boxes_given=True)
            for p in (pipeline, on_grid(pipeline))
        )
        rounded = [against_rounded_truth(pipeline, result) for result in coarse]
        figures = [summary(results, pipeline.landmarks, 10) for results in (fine, coarse, rounded)]
        keys = ("error", "maximal_error", "within_10", "maximal_within_10")
        overall[label] = [f"{best['lambda']:g}"]
        overall[label] += [" / ".join(f"{one[key]:.2f}" for one in figures) for key in keys]
        if name != "corner_tree":
            curves[label], points = fine, (*BY_POINT, pipeline.landmarks[-1])
            means[label] = [figures[1]["point_errors"][point] for point in points]
            maxima[label] = [figures[1]["point_maximal_errors"][point] for point in points]
    heads = ("lambda", "mean", "maximal", "mean within 10", "maximal within 10")
    table("Sub-pixel / on the grid / on the grid against rounded truth", heads, overall)
    table("Each point's mean error, on the grid", (*BY_POINT, "root"), means)
    table("Each point's largest error, on the grid", (*BY_POINT, "root"), maxima)
    plot_curves(curves, ROOT / "docs" / "thesis-curves.svg")


def problem_and_validation(data, name):
    """Return a recipe's problem, and the function from its weights to the risk 4.1."""
    recipe = recipe_of(name, {})
    sources, (stage,) = gather(recipe, datasets_of(data, recipe)), recipe.stages
    with closing(PixelFile()) as pixels:
        material = prepare(
            recipe, sources, reference_for(recipe, sources, None, QUIET), pixels, QUIET
        )
        plain = Pipeline(sources.landmarks, as_xy(material.reference))
        frames = cut_frames(stage, plain, material, QUIET)
    assert len(frames.labelled) == len(material.train)
    problem, (origin, step) = (
        structured_problem(stage, frames, material),
        frames.frame.grid(frames.appearance),
    )
    checks = []
    for marked in sources.kept.marked:
        window = window_of(marked.annotation.box)
        frame = frames.frame.cut(Mipmap(marked.photo.grey()), window)
        checks.append((frame, (into(window, marked.points[frames.view.placed]) - origin) / step))

    def validation_risk(weights):
        model, _ = problem.model(weights)
        losses = []
        for frame, truth in checks:
            scores = model.scores(model.appearance.encode(frame))
            _, places = model.deformation.maximise(scores, model.deformation_weights)
            losses.append(np.abs(places @ (1, 1j) - truth).mean())
        return float(np.mean(losses))

    return problem, validation_risk


def bundle_method(problem, regularisation):
    """Return the state after 50 iterations or fewer, that at a gap of 0.01, and what it took."""
    start = time.perf_counter()
    for iteration, state in enumerate(iterates(problem, regularisation), 1):
        if iteration <= 50:
            early = state
        if state.gap <= 0.01:
            return early, state, iteration, time.perf_counter() - start
    raise AssertionError


def solvers(data):
    """Table 4.3, on A.2."""
    (problem, risk), rows = problem_and_validation(data, "nose_star"), {}
    for regularisation in (0.01, 0.1, 1, 10):
        early, last, iterations, seconds = bundle_method(problem, regularisation)
        weights, _ = Sgd(50, t0="search").solve(problem, regularisation, lambda _: None)
        objective = (
            penalty(weights, regularisation)
            + mean_risk(problem, weights, range(problem.examples))[0]
        )
        pairs = (
            (early.objective, early.weights),
            (objective, weights),
            (last.objective, last.weights),
        )
        cells = [f"{value:.3f} / {risk(at):.3f}" for value, at in pairs]
        rows[f"{regularisation:g}"] = [*cells, iterations, round(seconds)]
    heads = ("BMRM, 50", "SGD, 50", "BMRM to 0.01", "iterations", "seconds")
    table("Objective / validation risk, by lambda", heads, rows)


def gap(data):
    """BMRM on A.3, for each lambda of its experiment."""
    (problem, risk), rows = problem_and_validation(data, "centre_star"), {}
    for regularisation in recipe_of("centre_star", {}).stages[0].lambdas:
        _, last, iterations, seconds = bundle_method(problem, regularisation)
        figures = (f"{value:.4f}" for value in (last.objective, last.bound, risk(last.weights)))
        rows[f"{regularisation:g}"] = [*figures, iterations, round(seconds)]
    heads = ("objective", "lower bound", "validation risk", "iterations", "seconds")
    table(f"BMRM to a gap of 0.01 on {problem.examples} faces, by lambda", heads, rows)


SECTIONS = {section.__name__: section for section in (experiments, gap, solvers)}

if __name__ == "__main__":
    options, began = sets.arguments(__doc__, SECTIONS), time.perf_counter()
    for section in options.sections:
        SECTIONS[section](options.data)
    print(f"\nThis took {(time.perf_counter() - began) / 60:.0f} minutes.")
