"""Learns a whole finder: the scanner, each verifier, then the calibration of its scores."""

from dataclasses import replace

import numpy as np
from sklearn.linear_model import LogisticRegression

from canthus.pipeline.finding.cascade import Cascade
from canthus.training.checkpoints import Checkpoints
from canthus.training.examples import PixelFile
from canthus.training.extras import require_torch
from canthus.training.finding.scanner import learn_scanner
from canthus.training.finding.scenes import SMALLEST, Scene, example_scenes, photo_scenes
from canthus.training.material import Material
from canthus.training.progress import Progress
from canthus.training.recipe import FinderRecipe
from canthus.training.sources import Split


def learn_finder(
    recipe: FinderRecipe,
    material: Material,
    pixels: PixelFile,
    checkpoints: Checkpoints,
    progress: Progress,
) -> Cascade:
    assert recipe.scanner is not None
    scanner_recipe, sources = recipe.scanner, material.sources
    costs = [verifier.cost for verifier in recipe.verifiers]
    reading, checking, drawing, scanning, *verifying, last = progress.split(8, 1, 6, 40, *costs, 2)
    scenes: list[Scene] = []
    kept: list[Scene] = []

    def prepared() -> tuple[list[Scene], list[Scene], Material]:
        """Only if some step has no checkpoint."""
        if not scenes:
            count = min(max(3 * len(material.train), 1000), scanner_recipe.samples)
            scenes.extend(photo_scenes(sources.train, material, pixels, reading))
            scenes.extend(example_scenes(material, count, pixels, drawing))
            # Kept-back backgrounds stay unseen, unless there is nothing else to check on.
            split = Split(boxed=sources.kept.boxed) if sources.kept.boxed else sources.kept
            kept.extend(photo_scenes(split, material, pixels, checking))
        return scenes, kept, material

    finder = Cascade(
        checkpoints.step(
            "c-TSM",
            (scanner_recipe, recipe.forehead),
            lambda: learn_scanner(scanner_recipe, *prepared(), scanning.named("c-TSM")),
        ),
        (),
    )
    for number, (verifier_recipe, span) in enumerate(
        zip(recipe.verifiers, verifying, strict=True), 1
    ):
        require_torch("A verifier")
        from canthus.training.finding.verifier import learn_verifier

        name = f"verifier {number}"
        verifier = checkpoints.step(
            name,
            verifier_recipe,
            lambda: learn_verifier(verifier_recipe, finder, *prepared(), span.named(name)),  # noqa: B023
        )
        finder = replace(finder, verifiers=(*finder.verifiers, verifier))
    finder = checkpoints.step("scores", (), lambda: _calibrated(finder, prepared()[1], last))
    pixels_floor, share_floor = map(float, recipe.smallest)
    return replace(finder, least_pixels=pixels_floor, least_share=share_floor)


def _calibrated(finder: Cascade, scenes: list[Scene], progress: Progress) -> Cascade:
    """Platt's scaling, on what the finder returns for kept-back photos."""
    scores: list[float] = []
    quick_scores: list[float] = []
    truths: list[bool] = []
    for scene in progress.each(scenes):
        image = scene.image()
        found = finder.search(image, 2 * SMALLEST, -6.0 if finder.verifiers else -1.0)
        hits = scene.hits(found).sum(axis=1) > 0
        judged = hits | scene.misses(found)
        found, truths = found.only(judged), truths + hits[judged].tolist()
        scores += found.scores.tolist()
        quick = finder.verifiers[0].scores(image, found) if finder.verifiers else found.scores
        quick_scores += quick.tolist()

    def fitted(raw: list[float]) -> tuple[float, float]:
        # One made-up window of each kind keeps the fit finite when the two never overlap.
        fit = LogisticRegression(C=30).fit(np.c_[[-1.5, 1.5, *raw]], [False, True, *truths])
        return max(float(fit.coef_[0, 0]), 0.1), float(fit.intercept_[0])

    (gain, shift), (quick_gain, quick_shift) = fitted(scores), fitted(quick_scores)
    return replace(finder, gain=gain, shift=shift, quick_gain=quick_gain, quick_shift=quick_shift)
