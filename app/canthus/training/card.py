"""What training writes on a model's card."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from canthus.datasets.dataset import Dataset
from canthus.pipeline.packing import checksum
from canthus.pipeline.pipeline import Pipeline
from canthus.training.recipe import Recipe


class Trained(NamedTuple):
    pipeline: Pipeline
    facts: dict[str, Any]
    """What its card says."""


@dataclass(frozen=True)
class Course:
    """How a run went, by the names of its steps."""

    seconds: dict[str, float]
    errors: dict[str, float] = field(default_factory=dict)
    searches: dict[str, Any] = field(default_factory=dict)


def facts_of(
    recipe: Recipe,
    datasets: Mapping[str, Dataset],
    pipeline: Pipeline,
    lender: Trained | None,
    course: Course,
) -> dict[str, Any]:
    data = [
        source.model_dump(include={"dataset", "roles", "credit", "terms"})
        | {"images": len(datasets[source.dataset].photos)}
        for source in recipe.data
    ]
    terms = recipe.terms
    finder: dict[str, Any] | None = None
    if pipeline.finder is not None:
        finder = {"checksum": checksum(pipeline.finder)}
    if lender is not None:
        if finder is not None:
            origin = (lender.facts.get("finder") or {}).get("data") or lender.facts.get("data")
            finder |= {"from": recipe.borrows, "data": origin}
        if (inherited := lender.facts.get("terms", "")) not in terms:
            terms = f"{terms} Weights from {recipe.borrows} bring their terms: {inherited}".strip()
    return {
        "data": data,
        "terms": terms,
        "limits": recipe.limits,
        "finder": finder,
        "tolerance": recipe.tolerance,
        "accuracy": {"validation": {step: round(e, 3) for step, e in course.errors.items()}},
        "lambda_search": course.searches,
        "training_seconds": course.seconds,
        "recipe": recipe.model_dump(mode="json", exclude={"terms", "limits"}, exclude_none=True),
    }
