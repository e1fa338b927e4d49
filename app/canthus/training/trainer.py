"""Runs a recipe: the one way in which every model is trained."""

import hashlib
from collections.abc import Callable, Mapping
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from canthus.arrays import Points
from canthus.datasets.dataset import Dataset
from canthus.errors import InvalidInputError
from canthus.pipeline.finding import Finder
from canthus.pipeline.packing import checksum
from canthus.pipeline.pipeline import Pipeline
from canthus.pipeline.stages import Stage
from canthus.training.checkpoints import Checkpoints
from canthus.training.confidence import learn_confidence
from canthus.training.examples import PixelFile
from canthus.training.finding.finder import learn_finder
from canthus.training.head import learn_head
from canthus.training.material import Material, prepare
from canthus.training.outline import outline_from_boxes, outline_from_finder
from canthus.training.progress import Progress
from canthus.training.recipe import LatentRecipe, Recipe, RefinementRecipe, StageRecipe
from canthus.training.reference import in_found_windows, in_whole_images
from canthus.training.shapes import as_xy, into, upright_window
from canthus.training.sources import Sources, gather
from canthus.training.stages.latent import learn_latent
from canthus.training.stages.refinement import learn_refinement
from canthus.training.stages.starts import Start, advanced, checking_starts, mean_error
from canthus.training.stages.structured import learn_structured

# An optional stage must lower the validation error to this share of what it was.
_WORTHWHILE = 0.995


class Trained(NamedTuple):
    pipeline: Pipeline
    facts: dict[str, Any]
    """What its card says."""


@dataclass(frozen=True)
class Run:
    """What a run needs besides its recipe."""

    datasets: Mapping[str, Dataset]
    """By the names that the recipe gives them."""
    lender: Callable[[str], Trained]
    """Loads a model that the recipe borrows from."""
    progress: Progress = Progress()
    checkpoints: Path | None = None


def train(recipe: Recipe, run: Run) -> Trained:
    """The same recipe and data give the same model on the same machine."""
    costs = [_cost(stage) for stage in recipe.stages]
    finding = 0.0
    if recipe.finder is not None and recipe.finder.scanner is not None:
        finding = recipe.finder.scanner.samples / 400 + sum(v.cost for v in recipe.finder.verifiers)
    size = sum(len(dataset.photos) for dataset in run.datasets.values())
    aligning, reading, finding_span, *spans, finishing = run.progress.split(
        1, size / 1500, finding, *costs, 4
    )

    sources = gather(recipe, run.datasets)
    lender = run.lender(recipe.borrows) if recipe.borrows else None
    finder = lender.pipeline.finder if lender else None
    base = lender.pipeline if lender and recipe.start_from else None
    if base is not None and len(base.landmarks) != len(sources.landmarks):
        raise InvalidInputError(f"{recipe.start_from} does not have the same points as the data.")
    reference = (
        base.reference if base else _reference(recipe, sources, finder, aligning.named("reading"))
    )
    inputs = recipe.model_dump(include={"data", "mirror", "head", "seed", "variation"})
    digests = {name: _digest(dataset) for name, dataset in run.datasets.items()}
    checkpoints = Checkpoints(run.checkpoints, (inputs, digests, checksum(base or finder)))
    with closing(PixelFile()) as pixels:
        material = prepare(recipe, sources, reference, pixels, reading.named("reading"))
        if recipe.finder is not None and lender is None:
            finder = learn_finder(
                recipe.finder, material, pixels, checkpoints, finding_span.named("finder")
            )
        pipeline = Pipeline(
            sources.landmarks, as_xy(material.reference), finder, base.stages if base else ()
        )
        checks = checking_starts(pipeline, material, finding_span.split(1, 0)[1].named("finder"))
        errors = {"start": mean_error(material, checks)}
        for number, (stage_recipe, span) in enumerate(zip(recipe.stages, spans, strict=True), 1):
            name = f"stage {number}: {stage_recipe.kind}"
            learn = partial(
                _learn_stage, stage_recipe, pipeline, material, checks, span.named(name)
            )
            stage = checkpoints.step(name, (stage_recipe, recipe.ruler, recipe.start), learn)
            after = advanced(pipeline, checks, stage)
            error, optional = mean_error(material, after), getattr(stage_recipe, "optional", False)
            if not optional or error < _WORTHWHILE * mean_error(material, checks):
                pipeline, checks = replace(pipeline, stages=(*pipeline.stages, stage)), after
                errors[name] = error
            span.named(name).tick(1, mean_error(material, checks))
        pipeline = _finished(pipeline, material, checks, lender, finishing)
    return Trained(pipeline, _facts(recipe, run, pipeline, lender, errors, checkpoints.seconds))


def _cost(stage: StageRecipe) -> float:
    """Roughly, in seconds."""
    if isinstance(stage, RefinementRecipe):
        return stage.samples / 2500 * (1 + stage.network.epochs / 8 if stage.network else 1)
    if isinstance(stage, LatentRecipe):
        return stage.samples * (stage.rounds + 1) / 2000
    return stage.samples * (2 + stage.epochs * len(stage.lambdas)) / 10_000


def _reference(
    recipe: Recipe, sources: Sources, finder: Finder | None, progress: Progress
) -> Points:
    if recipe.finder is None:
        return in_whole_images(sources.train.marked, sources.mean)[0]
    if recipe.finder.reuse is not None:
        if finder is None:
            raise InvalidInputError(f"{recipe.finder.reuse} has no finder to reuse.")
        reference, share = in_found_windows(finder, sources.train.marked, sources.mean, progress)
        if not share:
            raise InvalidInputError(
                f"The finder of {recipe.finder.reuse} finds none of the labelled objects."
            )
        return reference
    if recipe.finder.scanner is None:
        raise InvalidInputError("A recipe's finder needs a scanner, or a model to reuse.")
    return into(upright_window(sources.mean, 1, recipe.finder.forehead), sources.mean)


def _learn_stage(
    recipe: StageRecipe,
    before: Pipeline,
    material: Material,
    checks: list[Start],
    progress: Progress,
) -> Stage:
    if isinstance(recipe, RefinementRecipe):
        return learn_refinement(recipe, before, material, checks, progress)
    if isinstance(recipe, LatentRecipe):
        return learn_latent(recipe, before, material, checks, progress)
    return learn_structured(recipe, before, material, checks, progress)


def _finished(
    pipeline: Pipeline,
    material: Material,
    checks: list[Start],
    lender: Trained | None,
    progress: Progress,
) -> Pipeline:
    """Add what describes a shape: confidence, pose and the box."""
    judging, posing, outlining = progress.split(2, 1, 1)
    head = outline = None
    confidence = learn_confidence(pipeline, material, judging.named("confidence"))
    if material.solid is not None:
        head = learn_head(pipeline, material, posing.named("pose"))
    if lender is not None and material.recipe.start_from:
        head, outline = head or lender.pipeline.head, lender.pipeline.outline
    elif lender is not None and (habit := lender.pipeline.outline) is not None:
        *_, width, height = habit(
            upright_window(lender.pipeline.reference, 1), lender.pipeline.reference
        )
        outline = outline_from_finder(pipeline, checks, min(width / height, 1))
    elif (
        material.recipe.finder is not None
        and material.recipe.finder.forehead
        and material.sources.train.boxed
    ):
        outline = outline_from_boxes(pipeline, material, outlining.named("boxes"))
    progress.named("done").tick(1)
    return replace(pipeline, confidence=confidence, head=head, outline=outline)


def _digest(dataset: Dataset) -> str:
    digest = hashlib.sha256()
    for photo in dataset.photos:
        digest.update(photo.digest.encode())
        for annotation in photo.annotations:
            digest.update(annotation.points.tobytes() + repr(annotation.box).encode())
    return digest.hexdigest()


def _facts(
    recipe: Recipe,
    run: Run,
    pipeline: Pipeline,
    lender: Trained | None,
    errors: dict[str, float],
    seconds: dict[str, float],
) -> dict[str, Any]:
    data = [
        source.model_dump(include={"dataset", "roles", "credit", "terms"})
        | {"images": len(run.datasets[source.dataset].photos)}
        for source in recipe.data
    ]
    terms, finder = recipe.terms, None
    if pipeline.finder is not None:
        finder = {"checksum": checksum(pipeline.finder)}
    if lender is not None:
        if finder is not None:
            borrowed = lender.facts.get("finder") or {}
            finder |= {
                "from": recipe.borrows,
                "data": borrowed.get("data") or lender.facts.get("data"),
            }
        if (inherited := lender.facts.get("terms", "")) not in terms:
            terms = f"{terms} Weights from {recipe.borrows} bring their terms: {inherited}".strip()
    return {
        "data": data,
        "terms": terms,
        "limits": recipe.limits,
        "finder": finder,
        "tolerance": recipe.tolerance,
        "accuracy": {"validation": {stage: round(error, 3) for stage, error in errors.items()}},
        "training_seconds": seconds,
        "recipe": recipe.model_dump(mode="json", exclude={"terms", "limits"}, exclude_none=True),
    }
