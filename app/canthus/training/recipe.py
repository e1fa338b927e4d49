"""A recipe: every choice that a training run makes. docs/recipes.md explains the fields."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from canthus.errors import InvalidInputError

Role = Literal["points", "validation", "pose", "boxes", "negatives"]
# A point is given by its name or by its position, counted from 0.
Point = int | str
Share = Annotated[float, Field(ge=0, le=1)]
Samples = Annotated[int, Field(ge=16, le=100_000_000)]
Extent = Annotated[int, Field(ge=1, le=16)]
Channels = Annotated[int, Field(ge=16, le=512, multiple_of=16)]
Resolution = Annotated[float, Field(ge=12, le=256)]
Lambdas = Annotated[list[Annotated[float, Field(gt=0)]], Field(min_length=1, max_length=16)]
Patches = Annotated[list[tuple[int, int]], Field(min_length=1, max_length=5)]
AppearanceName = Literal["lbp_pyramid", "intensities", "derivatives", "lbp_histogram", "hog"]


def invalid(what: str, error: ValidationError) -> InvalidInputError:
    faults = (f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}" for fault in error.errors())
    return InvalidInputError(f"{what} is not valid. {'; '.join(faults)}.")


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class Source(Section):
    """A dataset, and what it is for."""

    dataset: str
    roles: list[Role] = ["points"]
    kept_back: Annotated[float, Field(ge=0, le=0.9)] = 0.1
    group: str | None = None
    """A pattern; photos whose file names give the same match are kept back together."""
    point_map: dict[str, str] | None = None
    credit: str = ""
    terms: str = ""


class Variation(Section):
    """How often, or how far, training images are altered."""

    turn: Annotated[float, Field(ge=0, le=30)] = 0
    """The spread, in degrees, of turns out of the image's plane. Needs `head`."""
    stretch: Annotated[float, Field(ge=0, le=0.3)] = 0.04
    occlusion: Share = 0.25
    degradation: Share = 0.25
    cut: Share = 0.08


class Jitter(Section):
    """The spread of the windows that training starts from."""

    shift: Annotated[float, Field(ge=0, le=0.5)] = 0.03
    scale: Annotated[float, Field(ge=0, le=0.5)] = 0.05
    roll: Annotated[float, Field(ge=0, le=180)] = 4


class ViewRecipe(Section):
    """One tree of a TSM."""

    points: Annotated[list[Point], Field(min_length=1, max_length=128)]
    yaw: tuple[float, float] = (-180, 180)
    """The faces that it learns from, in degrees. Needs `head`."""
    roll: float = 0
    mirrored: bool = False
    """Adds its mirror image as a view that shares its weights."""


class TsmRecipe(Section):
    """A tree-structured model of HOG parts, learned by latent SVM."""

    views: Annotated[list[ViewRecipe], Field(min_length=1, max_length=32)]
    resolution: Resolution
    cell: Annotated[int, Field(ge=2, le=16)] = 4
    side: Annotated[int, Field(ge=1, le=8)] = 3
    cost: Annotated[float, Field(gt=0)] = 0.02
    """Equation 7's weight on each margin violation."""
    rounds: Annotated[int, Field(ge=1, le=10)] = 3
    samples: Samples = 12_000


class ScannerRecipe(TsmRecipe):
    resolution: Annotated[float, Field(ge=12, le=64)] = 24
    proposals: Annotated[int, Field(ge=1, le=10_000)] = 600
    """The false windows that pass, for each megapixel searched from 40 px up."""


class VerifierRecipe(Section):
    side: Annotated[int, Field(ge=16, le=128, multiple_of=4)]
    layers: Annotated[list[tuple[Extent, Extent, Channels]], Field(min_length=1, max_length=12)]
    """Each convolution's side, stride and channels; the last must leave one pixel."""
    samples: Samples
    recall: Share = 0.99
    """The share of the kept-back faces that reach it which it must pass on."""

    @property
    def cost(self) -> float:
        """Roughly, in seconds."""
        return self.samples * self.side**3 / 7e8


class FinderRecipe(Section):
    reuse: str | None = None
    """A model whose finder serves as it is."""
    quick: bool = False
    """The first verifier inspects a caller's box, and not the last."""
    scanner: ScannerRecipe | None = None
    verifiers: Annotated[list[VerifierRecipe], Field(max_length=4)] = []
    forehead: Annotated[float, Field(ge=0, le=3)] = 0
    """How far a box reaches above the points, as a share of their height."""
    smallest: tuple[Annotated[float, Field(ge=0, le=1e6)], Share] = (0, 0)
    """It skips sizes under both so many pixels and this share of the image's longer side."""

    @property
    def cost(self) -> float:
        """Roughly, in seconds."""
        if self.scanner is None:
            return 0
        return self.scanner.samples / 300 + sum(verifier.cost for verifier in self.verifiers)


class PartRecipe(Section):
    points: Annotated[list[Point], Field(min_length=1)]
    """The part lies at their mean. With one point, it places that point."""
    parent: int | None = None
    """An earlier part. If no part has one, the tree is learned."""
    patches: Patches | None = None


class PartsRecipe(Section):
    """What the thesis's detector and its baseline share."""

    parts: Annotated[list[PartRecipe], Field(min_length=1, max_length=128)]
    resolution: Resolution = 40
    appearance: AppearanceName = "lbp_pyramid"
    patches: Patches = [(10, 10), (20, 20), (24, 24)]
    """The width and height that each level of the LBP pyramid covers."""
    outliers: Annotated[float, Field(ge=0, le=0.05)] = 0.002
    """The share of the objects that a search region may leave out on each side."""
    jitter: Jitter = Jitter()
    variation: Variation | None = None
    samples: Samples | None = None
    """The number of frames; one for each object by default."""
    lambdas: Lambdas | None = None
    solver: Literal["sgd", "bmrm"] = "sgd"
    epochs: Annotated[int, Field(ge=1, le=200)] = 2
    t0: Annotated[float, Field(ge=1)] | Literal["derived", "search"] = "derived"
    gap: Annotated[float, Field(gt=0, lt=1)] = 0.01
    iterations: Annotated[int, Field(ge=1, le=100_000)] = 1000
    subpixel: bool = True
    bsvr: bool = False

    @property
    def passes(self) -> int:
        """Roughly, how often one lambda goes through the frames."""
        return self.epochs if self.solver == "sgd" else min(self.iterations, 100)


class StructuredRecipe(PartsRecipe):
    """A pass of the thesis's detector, learned by structured-output SVM."""

    kind: Literal["structured"] = "structured"
    deformation: Literal["displacement", "table"] = "displacement"
    loss: Literal["normalised", "mean", "maximal", "own"] = "normalised"


class IndependentRecipe(PartsRecipe):
    """The thesis's baseline: a binary SVM for each part, and no deformation cost."""

    kind: Literal["independent"] = "independent"


class LatentRecipe(TsmRecipe):
    """RTSM's r-TSM."""

    kind: Literal["latent"] = "latent"
    resolution: Resolution = 64
    jitter: Jitter = Jitter()
    bsvr: bool = True


class NetworkRecipe(Section):
    local: Annotated[int, Field(ge=16, le=128, multiple_of=16)] = 32
    hidden: list[Annotated[int, Field(ge=16, le=2048, multiple_of=16)]] = Field([256], max_length=8)
    epochs: Annotated[int, Field(ge=1, le=200)] = 6
    dropout: Annotated[float, Field(ge=0, le=0.9)] = 0.1
    """The share of the points that a step does not see."""
    rate: Annotated[float, Field(gt=0, le=1)] = 2e-3
    decay: Annotated[float, Field(ge=0, le=10)] = 0.1


class RefinementRecipe(Section):
    kind: Literal["refinement"] = "refinement"
    resolution: Resolution
    points: Annotated[list[Point], Field(min_length=1)] | None = None
    """Those that it looks at; all by default."""
    cell: Annotated[int, Field(ge=2, le=16)] = 3
    side: Annotated[int, Field(ge=1, le=8)] = 3
    spacing: Annotated[float, Field(ge=1, le=16)] = 4.5
    samples: Samples = 40_000
    starts: Annotated[int, Field(ge=1, le=32)] = 3
    """Starting shapes tried on each altered image."""
    lambdas: Lambdas = [0.003, 0.01, 0.03, 0.1]
    rank: Annotated[int, Field(ge=16, le=512, multiple_of=16)] = 64
    network: NetworkRecipe | None = None
    """Replaces ridge regression. Needs the `torch` extra."""
    optional: bool = False
    """Leave the stage out unless it lowers the validation error."""


StageRecipe = Annotated[
    StructuredRecipe | IndependentRecipe | LatentRecipe | RefinementRecipe,
    Field(discriminator="kind"),
]


class RulerRecipe(Section):
    """Errors are in % of the distance between the means of two sets of points."""

    start: Annotated[list[Point], Field(min_length=1)]
    end: Annotated[list[Point], Field(min_length=1)]


class DerivedPoint(Section):
    """The mean of some of the dataset's points, or of derived points before it."""

    of: Annotated[list[Point], Field(min_length=1)]
    on_bisector: tuple[Point, Point] | None = None
    """Moves it to the nearest place that is equally far from these two."""


class Measurement(Section):
    """A dataset whose figures go on the card. Nothing is learned from it."""

    dataset: str
    boxes_given: bool = False
    point_map: dict[str, str] | None = None


class Recipe(Section):
    data: Annotated[list[Source], Field(min_length=1)]
    test: list[Measurement] = []
    landmarks: list[str] | None = None
    """Names for the first `points` dataset's points; its own by default."""
    points: dict[str, DerivedPoint] = {}
    """The model's points, where they are not the datasets' own."""
    mirror: list[tuple[Point, Point]] | None = None
    """The pairs that swap in a mirror. Without it, nothing is mirrored."""
    ruler: RulerRecipe | None = None
    """The window's side by default."""
    tolerance: Annotated[float, Field(gt=0)] = 8
    """Confidence is the probability of an error under this."""
    retry_under: Share = 0
    """A face whose mean confidence is lower gets further starts."""
    head: bool = False
    finder: FinderRecipe | None = None
    """Without one, the whole image is the object's window."""
    start_from: str | None = None
    """A model with the same points, whose finder and stages come before these stages."""
    stages: Annotated[list[StageRecipe], Field(max_length=16)] = []
    start: Jitter | Literal["boxes"] = Jitter(shift=0.07, scale=0.1, roll=10)
    """How far a window is off when no verifier corrects it; or the labelled boxes."""
    variation: Variation = Variation()
    seed: Annotated[int, Field(ge=0)] = 0
    terms: str = ""
    limits: list[str] = []

    @property
    def borrows(self) -> str | None:
        """The model whose weights this recipe builds on."""
        return self.start_from or (self.finder.reuse if self.finder else None)

    @property
    def most_samples(self) -> int:
        """The most that any one step draws."""
        finding = [self.finder.scanner, *self.finder.verifiers] if self.finder else []
        return max((step.samples or 0 for step in (*finding, *self.stages) if step), default=0)
