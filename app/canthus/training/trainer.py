"""Runs a recipe: the one way in which every model is trained."""

import hashlib
import json
from collections.abc import Callable, Mapping
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from canthus.datasets.dataset import Dataset
from canthus.errors import InvalidInputError
from canthus.pipeline.packing import checksum
from canthus.pipeline.pipeline import Pipeline
from canthus.pipeline.stages import Stage
from canthus.training.card import Course, Trained, facts_of
from canthus.training.checkpoints import Checkpoints
from canthus.training.confidence import learn_confidence
from canthus.training.corroboration import learn_corroboration
from canthus.training.derived import with_derived
from canthus.training.examples import PixelFile
from canthus.training.finding.finder import learn_finder
from canthus.training.head import learn_head
from canthus.training.material import Material, prepare
from canthus.training.outline import outline_from_boxes, outline_from_finder
from canthus.training.parts.losses import PointLoss
from canthus.training.progress import Progress
from canthus.training.recipe import LatentRecipe, Recipe, RefinementRecipe, StageRecipe
from canthus.training.reference import reference_for
from canthus.training.shapes import as_xy
from canthus.training.sources import gather
from canthus.training.stages.latent import learn_latent
from canthus.training.stages.refinement import learn_refinement
from canthus.training.stages.starts import Start, advanced, checking_starts, mean_error
from canthus.training.stages.structured import learn_structured

# An optional stage must lower the validation error to this share of what it was.
_WORTHWHILE = 0.995


@dataclass(frozen=True)
class Run:
    """What a run needs besides its recipe."""

    lender: Callable[[str], Trained]
    """Loads a model that the recipe borrows from."""
    progress: Progress = field(default_factory=Progress)
    checkpoints: Path | None = None
    point_loss: PointLoss | None = None
    """Replaces the loss of every SO-SVM stage."""


def train(recipe: Recipe, datasets: Mapping[str, Dataset], run: Run) -> Trained:
    """The same recipe and data give the same model on the same machine."""
    if run.point_loss is not None:
        recipe = _with_own_loss(recipe)
    datasets = {s.dataset: with_derived(datasets[s.dataset], recipe.points) for s in recipe.data}
    sources = gather(recipe, datasets)
    photos = sum(len(dataset.photos) for dataset in datasets.values())
    costs = [_cost(stage, len(sources.train.marked)) for stage in recipe.stages]
    aligning, reading, finding, *spans, finishing = run.progress.split(
        1, photos / 1000, recipe.finder.cost if recipe.finder else 0, *costs, 2
    )
    lender = run.lender(recipe.borrows) if recipe.borrows else None
    finder = lender.pipeline.finder if lender else None
    base = lender.pipeline if lender and recipe.start_from else None
    if base is None:
        reference = reference_for(recipe, sources, finder, aligning.named("reading"))
    elif len(reference := base.reference) != len(sources.landmarks):
        raise InvalidInputError(f"{recipe.start_from} does not have the same points as the data.")
    inputs = recipe.model_dump(include={"data", "mirror", "head", "seed", "variation"})
    digests = {name: _digest(dataset) for name, dataset in datasets.items()}
    checkpoints = Checkpoints(run.checkpoints, (inputs, digests, checksum(base or finder)))
    course = Course(seconds=checkpoints.seconds)

    with closing(PixelFile()) as pixels:
        material = prepare(recipe, sources, reference, pixels, reading.named("reading"))
        material = replace(material, point_loss=run.point_loss)
        if recipe.finder is not None and lender is None:
            finder = learn_finder(
                recipe.finder, material, pixels, checkpoints, finding.named("finder")
            )
        stages = base.stages if base else ()
        quick = base.quick if base else bool(recipe.finder and recipe.finder.quick)
        mean_shape = as_xy(material.reference)
        pipeline = Pipeline(sources.landmarks, mean_shape, finder, stages, quick=quick)
        checks = checking_starts(pipeline, material, finding.split(1, 0)[1].named("finder"))
        course.errors["start"] = best = mean_error(material, checks)
        for number, (stage_recipe, span) in enumerate(zip(recipe.stages, spans, strict=True), 1):
            name = f"stage {number}: {stage_recipe.kind}"
            span = span.named(name)
            learn = partial(_learn_stage, stage_recipe, pipeline, material, checks, span)
            settings = (stage_recipe, recipe.ruler, recipe.start, quick)
            stage, notes = checkpoints.step(name, settings, learn)
            after = advanced(pipeline, checks, stage)
            error = mean_error(material, after)
            optional = isinstance(stage_recipe, RefinementRecipe) and stage_recipe.optional
            if not optional or error < _WORTHWHILE * best:
                pipeline, checks = replace(pipeline, stages=(*pipeline.stages, stage)), after
                course.errors[name] = best = error
            if notes:
                course.searches[name] = json.loads(notes)
            span.tick(1, best)
        pipeline = _finished(pipeline, material, checks, lender, finishing)
    return Trained(pipeline, facts_of(recipe, datasets, pipeline, lender, course))


def _with_own_loss(recipe: Recipe) -> Recipe:
    stages = [
        stage.model_copy(update={"loss": "own"}) if stage.kind == "structured" else stage
        for stage in recipe.stages
    ]
    return recipe.model_copy(update={"stages": stages})


def _cost(stage: StageRecipe, objects: int) -> float:
    """Roughly, in seconds."""
    if isinstance(stage, RefinementRecipe):
        return stage.samples / 2500 * (1 + stage.network.epochs / 8 if stage.network else 1)
    if isinstance(stage, LatentRecipe):
        return stage.samples * (stage.rounds + 1) / 2000
    passes = stage.passes * (len(stage.lambdas) if stage.lambdas else 3)
    return (stage.samples or objects) * (8 + passes) / 8000 + stage.bsvr


def _learn_stage(
    recipe: StageRecipe,
    before: Pipeline,
    material: Material,
    checks: list[Start],
    progress: Progress,
) -> tuple[Stage, str]:
    """Also returns how each lambda fared, if that is known, as JSON that a checkpoint can hold."""
    if isinstance(recipe, RefinementRecipe):
        return learn_refinement(recipe, before, material, checks, progress), ""
    if isinstance(recipe, LatentRecipe):
        return learn_latent(recipe, before, material, checks, progress), ""
    stage, search = learn_structured(recipe, before, material, checks, progress)
    return stage, json.dumps(search)


def _finished(
    pipeline: Pipeline,
    material: Material,
    checks: list[Start],
    lender: Trained | None,
    progress: Progress,
) -> Pipeline:
    """Add what describes a shape: confidence, pose and the box."""
    judging, posing, outlining, scoring = progress.split(2, 1, 1, 0.5)
    recipe, head, outline = material.recipe, None, None
    confidence = learn_confidence(pipeline, material, judging.named("confidence"))
    if material.solid is not None:
        head = learn_head(pipeline, material, posing.named("pose"))
    if lender is not None and recipe.start_from:
        head, outline = head or lender.pipeline.head, lender.pipeline.outline
    elif lender is not None:
        outline = outline_from_finder(pipeline, checks, lender.pipeline)
    elif recipe.finder is not None and recipe.finder.forehead and material.sources.train.boxed:
        outline = outline_from_boxes(pipeline, material, outlining.named("boxes"))
    described = replace(pipeline, confidence=confidence, head=head, outline=outline)
    described = replace(described, retry_under=float(recipe.retry_under))
    if outline is not None and lender is None:
        photos = material.sources.kept.boxed
        corroboration = learn_corroboration(described, photos, scoring.named("scores"))
        described = replace(described, corroboration=corroboration)
    scoring.named("boxes").tick(1)
    framed = pipeline.finder is None and recipe.start != "boxes"
    if lender is not None and recipe.start_from:
        framed = lender.pipeline.framed
    return replace(described, framed=framed)


def _digest(dataset: Dataset) -> str:
    digest = hashlib.sha256()
    for photo in dataset.photos:
        digest.update(photo.digest.encode())
        for annotation in photo.annotations:
            digest.update(annotation.points.tobytes() + repr(annotation.box).encode())
    return digest.hexdigest()
