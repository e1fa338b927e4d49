"""What a user may say about training on a dataset of their own. All of it is optional."""

from typing import Any, Literal

from pydantic import Field, ValidationError

from canthus.errors import InvalidInputError
from canthus.training.recipe import Recipe, Section, Source

Preset = Literal["fast", "default", "best"]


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
    """Replace a derived recipe's fields. `kept_back` stands for that of its one dataset."""
    for field in ("data", "test", "start_from"):
        if field in overrides:
            raise InvalidInputError(f"The recipe's field {field} cannot be overridden here.")
    fields = recipe.model_dump() | overrides
    if "kept_back" in fields:
        fields["data"][0]["kept_back"] = fields.pop("kept_back")
    try:
        return Recipe.model_validate(fields)
    except ValidationError as error:
        faults = (f"{'.'.join(map(str, e['loc']))}: {e['msg']}" for e in error.errors())
        raise InvalidInputError(f"The recipe is not valid. {'; '.join(faults)}.") from None


def check_options(options: Options) -> None:
    """Raise InvalidInputError for what can be refused without seeing the data."""
    recipe = overridden(Recipe(data=[Source(dataset="")]), options.recipe)
    if not options.bundled_weights and recipe.finder is not None and recipe.finder.reuse:
        raise InvalidInputError("A finder cannot be reused when bundled_weights is false.")
