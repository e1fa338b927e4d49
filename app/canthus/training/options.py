"""What a user may say about training on a dataset of their own. All of it is optional."""

from typing import Any, Literal

import orjson
from pydantic import Field, ValidationError

from canthus.errors import InvalidInputError
from canthus.training.recipe import (
    PartRecipe,
    Recipe,
    RefinementRecipe,
    Section,
    StructuredRecipe,
    invalid,
)

Preset = Literal["fast", "default", "best"]
_DERIVED_KINDS = ("structured", "refinement")


class Options(Section):
    preset: Preset = Field("default", description="Trades training time for accuracy.")
    bundled_weights: bool = Field(
        True, description="False trains from the dataset alone, so that no other terms apply."
    )
    start_from: str | None = Field(
        None, description="A model with the same points, whose finder and stages are built upon."
    )
    recipe: dict[str, Any] = Field(
        default_factory=dict, description="Fields that replace those of the derived recipe."
    )


def overridden(recipe: Recipe, overrides: dict[str, Any]) -> Recipe:
    """Replace a derived recipe's fields.

    `kept_back` stands for that of its one dataset. `structured` and `refinement` hold fields for
    each stage of that kind.
    """
    for field in ("data", "test", "start_from"):
        if field in overrides:
            raise InvalidInputError(f"The recipe's field {field} cannot be overridden here.")
    if "stages" in overrides and overrides.keys() & set(_DERIVED_KINDS):
        raise InvalidInputError(
            "structured and refinement change derived stages, which stages replaces."
        )
    fields = recipe.model_dump()
    for kind in _DERIVED_KINDS:
        if not isinstance(changes := overrides.get(kind, {}), dict):
            raise InvalidInputError(f"The recipe's field {kind} must be an object.")
        # Another feature or loss has another scale, and so other lambdas.
        reset = {"lambdas": None} if {"appearance", "loss"} & changes.keys() else {}
        fields["stages"] = [
            stage | reset | changes if stage["kind"] == kind else stage
            for stage in fields["stages"]
        ]
    fields |= {name: value for name, value in overrides.items() if name not in _DERIVED_KINDS}
    if "kept_back" in fields:
        fields["data"][0]["kept_back"] = fields.pop("kept_back")
    try:
        recipe = Recipe.model_validate(fields)
    except ValidationError as error:
        raise invalid("The recipe", error) from None
    if recipe.finder is None or recipe.finder.scanner is None:
        return recipe
    # A finder of its own learns from the dataset what is not an object, too.
    source = recipe.data[0].model_copy(update={"roles": ["points", "boxes"]})
    return recipe.model_copy(update={"data": [source]})


def check_options(options: Options) -> Recipe:
    """Refuse what can be refused without the data. Returns the overrides, on a blank recipe."""
    try:
        orjson.dumps(options.recipe)  # as the job and the card will
    except orjson.JSONEncodeError as error:
        raise InvalidInputError(
            f"The recipe holds text or a value unfit to store: {error}."
        ) from None
    refinement = RefinementRecipe(resolution=64, samples=16)
    stages = [StructuredRecipe(parts=[PartRecipe(points=[0])]), refinement]
    blank = Recipe.model_validate({"data": [{"dataset": ""}], "stages": stages})
    recipe = overridden(blank, options.recipe)
    if options.start_from and (fixed := {"finder", "points", "structured"} & options.recipe.keys()):
        raise InvalidInputError(f"With start_from, {min(fixed)} comes from that model.")
    if not options.bundled_weights and recipe.finder is not None and recipe.finder.reuse:
        raise InvalidInputError("A finder cannot be reused when bundled_weights is false.")
    return recipe
