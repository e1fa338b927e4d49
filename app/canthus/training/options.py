"""What a user may say about training on a dataset of their own. All of it is optional."""

from typing import Any, Literal

from pydantic import Field

from canthus.training.recipe import Section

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
