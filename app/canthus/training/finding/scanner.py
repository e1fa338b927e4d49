"""Learns the c-TSM: from labelled parts first, then from latent placements and mined negatives."""

from dataclasses import replace

import numpy as np
from numpy.random import Generator

from canthus.arrays import Ints, Points
from canthus.errors import InvalidInputError
from canthus.pipeline.finding import Candidates
from canthus.pipeline.finding.scanner import Scanner, Tile
from canthus.pipeline.mipmap import Window
from canthus.pipeline.parts.appearance import Hog
from canthus.pipeline.parts.deformation import Springs
from canthus.training.finding.scenes import Scene, chosen
from canthus.training.material import Material
from canthus.training.parts.latent import Mixture, Sample, Template
from canthus.training.parts.layout import extent
from canthus.training.progress import Progress
from canthus.training.recipe import Jitter, ScannerRecipe, ViewRecipe
from canthus.training.shapes import as_xy, into, spanning_tree
from canthus.training.variation import jittered

# What lies between two levels and two cells of the pyramid, and a little roll.
_SAMPLING = Jitter(shift=0.06, scale=0.07, roll=7)
# A latent placement must put the window's centre this near the truth, in windows.
_NEAR = 0.17
_MINED_SCENES = 1500
# A shape up to this many times longer than wide fits an image as a face does.
_STOUT = 1.5
_ANYWHERE = (0, 0, 512, 512)


class _ViewData:
    """The labelled faces of one view, and the tree that they give."""

    def __init__(
        self, view: ViewRecipe, recipe: ScannerRecipe, scenes: list[Scene], material: Material
    ) -> None:
        self.scenes = [
            s for s in scenes if s.example and view.yaw[0] <= s.example.yaw <= view.yaw[1]
        ]
        if not self.scenes:
            raise InvalidInputError(f"No labelled face has a yaw in {view.yaw}, as a view asks.")
        self.turn = complex(np.exp(1j * np.radians(view.roll)))
        points = material.indices(view.points)
        shapes = np.array(
            [into(s.faces.windows()[0], s.example.points[points]) for s in self.scenes if s.example]
        )
        places: Points = shapes * (self.turn * recipe.resolution / recipe.cell)
        order, parents = spanning_tree(places)
        self.points, places = points[order], places[:, order]
        self.offset = complex(-shapes.mean() * self.turn)
        # At this size a part strays a cell or so, and a narrow reach keeps the search fast.
        displacements = np.where(parents < 0, 0, places - places[:, parents])
        rest = np.rint(as_xy(displacements.mean(axis=0))).astype(np.int64)
        usual = extent(displacements, 0.03)
        reach = np.c_[np.minimum(usual[:, :2], rest - 1), np.maximum(usual[:, 2:], rest + 2)]
        springs = Springs(parents, np.tile(_ANYWHERE, (len(points), 1)), reach)
        self.template = Template(Hog(len(points), recipe.cell, recipe.side), springs, view.mirrored)


def learn_scanner(
    recipe: ScannerRecipe,
    scenes: list[Scene],
    kept: list[Scene],
    material: Material,
    progress: Progress,
) -> Scanner:
    """Learn from `scenes`, and set the threshold on `kept`."""
    views = [_ViewData(view, recipe, scenes, material) for view in recipe.views]
    mixture = Mixture([view.template for view in views])
    offsets = [
        -views[v].offset.conjugate() if flipped else views[v].offset
        for v, flipped, _ in mixture.trees
    ]
    turns = [
        views[v].turn.conjugate() if flipped else views[v].turn for v, flipped, _ in mixture.trees
    ]
    thin, long = np.sqrt(np.linalg.eigvalsh(np.cov(as_xy(material.reference).T)).clip(min=1e-6))
    slenderness = float(np.clip(long / thin / _STOUT, 1, 100))
    scanner = Scanner(
        mixture.model(),
        float(recipe.resolution),
        np.array(offsets),
        np.array(turns),
        -1.0,
        slenderness,
    )
    faces = [(scene, window) for scene in scenes for window in scene.wanted.windows()]
    photos = [scene for scene in scenes if scene.example is None]
    *rounds, last = progress.split(*[1] * (recipe.rounds + 1), 0.3)
    for number, span in enumerate(rounds):
        placing, mining, solving = span.split(2, 2, 1)
        rng = material.rng(2, number)
        if number == 0:
            positives = _labelled(scanner, mixture, views, recipe.samples, rng, placing)
        else:
            repeats = min(max(recipe.samples // len(faces), 1), 8)
            draws = [
                faces[i % len(faces)] for i in chosen(len(faces) * repeats, recipe.samples, rng)
            ]
            found = (_latent(scanner, mixture, *face, rng) for face in placing.each(draws))
            positives = [sample for sample in found if sample is not None]
        sources = [photos[i] for i in chosen(len(photos), _MINED_SCENES, rng)]
        quota = max(2 * recipe.samples // max(len(sources), 1), 12)
        negatives = [
            sample
            for scene in mining.each(sources)
            for sample in _mined(scanner, mixture, scene, quota, rng, blind=number == 0)
        ]
        mixture.learn(positives, negatives, recipe.cost, solving)
        scanner = replace(scanner, model=mixture.model())
    return replace(scanner, threshold=_threshold(scanner, kept, recipe.proposals, last))


def _grid_places(scanner: Scanner, tile: Tile, points: Points) -> Ints:
    pixels = (points - tile.origin) / tile.step - scanner.hog.offset * (1 + 1j)
    last = (int(tile.pixels.real) - 2) // scanner.hog.cell - scanner.hog.side - 1
    places: Ints = np.rint(as_xy(pixels) / scanner.hog.cell).clip(0, last).astype(np.int64)
    return places


def _labelled(
    scanner: Scanner,
    mixture: Mixture,
    views: list[_ViewData],
    count: int,
    rng: Generator,
    progress: Progress,
) -> list[Sample]:
    """Return each view's features with its parts on the labelled points."""
    trees = [tree for tree, (_, flipped, _) in enumerate(mixture.trees) if not flipped]
    samples = []
    for index in progress.each(range(count // 2)):
        view = views[index % len(views)]
        scene = view.scenes[rng.integers(len(view.scenes))]
        centre, axis = jittered(scene.faces.windows()[0], _SAMPLING, rng)
        _, tile, _ = scanner.around(Window(centre, axis / view.turn))
        assert scene.example is not None
        places = _grid_places(scanner, tile, scene.example.points[view.points])
        samples.append(
            mixture.sample(scanner.encode(scene.image(), tile), trees[index % len(views)], places)
        )
    return samples


def _latent(
    scanner: Scanner, mixture: Mixture, scene: Scene, face: Window, rng: Generator
) -> Sample | None:
    """Return the features of the best placement, in any view, that would find this face."""
    image, best, sample = scene.image(), -np.inf, None
    # Labelled faces come upright, so they take on the roll of any of the views.
    turn = rng.choice(scanner.turns) if scene.example is not None else face.axis / abs(face.axis)
    centre, axis = jittered(face, _SAMPLING, rng)
    for tile in scanner.around(Window(centre, axis / turn)):
        if not 0.8 < abs(tile.step) * scanner.resolution / abs(face.axis) < 1.25:
            continue
        encoded = scanner.encode(image, tile)
        scores, trees, places = scanner.peaks(encoded, -1e6)
        centres, _ = scanner.locate(tile, trees, places)
        scores = np.where(np.abs(centres - face.centre) < _NEAR * abs(face.axis), scores, -np.inf)
        if scores.max(initial=-np.inf) > best:
            peak = int(scores.argmax())
            best, tree = scores[peak], trees[peak]
            sample = mixture.sample(encoded, tree, places[peak, mixture.parts(tree)])
    return sample


def _mined(
    scanner: Scanner, mixture: Mixture, scene: Scene, quota: int, rng: Generator, *, blind: bool
) -> list[Sample]:
    """Return the features of a scene's highest-scoring false windows; if `blind`, of any."""
    image, found = scene.image(), []
    sizes = scanner.sizes(image, rng.uniform(1.1, 1.7) * scanner.resolution)
    for tile in map(Tile._make, scanner.pyramid(image, sizes).tolist()):
        encoded = scanner.encode(image, tile)
        if blind:
            noise = rng.standard_normal(scanner.model.scores(encoded).shape, np.float32)
            noise[:, :, 1 - scanner.hog.side :] = -1e9
            model = scanner.model
            scores, trees, places = scanner.springs.peaks(
                noise, model.deformation_weights, model.biases, -1e6
            )
            scores = rng.random(len(scores))
            trees_seen = np.bincount(trees, minlength=len(mixture.trees))
            scores **= trees_seen[trees]  # as many from each view
        else:
            scores, trees, places = scanner.peaks(encoded, -1.1)
        false = np.flatnonzero(
            scene.misses(Candidates(*scanner.locate(tile, trees, places), scores))
        )
        for peak in false[np.argsort(scores[false])[-quota:]]:
            found.append((scores[peak], encoded, trees[peak], places[peak]))
    found.sort(key=lambda peak: -peak[0])
    return [
        mixture.sample(encoded, tree, places[mixture.parts(tree)])
        for _, encoded, tree, places in found[:quota]
    ]


def _threshold(scanner: Scanner, scenes: list[Scene], proposals: int, progress: Progress) -> float:
    """Return the score that lets about this many false windows a megapixel through."""
    lenient, scores, pixels = replace(scanner, threshold=-3.0), [np.array([-3.0])], 0
    for scene in progress.each(scenes):
        image = scene.image()
        found = lenient.scan(image, lenient.pyramid(image, lenient.sizes(image, 40)))
        scores.append(found.scores[scene.misses(found)])
        pixels += image.height * image.width
    ranked = np.sort(np.concatenate(scores))[::-1]
    return float(ranked[min(int(proposals * pixels / 1e6), len(ranked) - 1)])
