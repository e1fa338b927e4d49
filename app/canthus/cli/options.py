"""Options that several commands take. None leaves the choice to the settings."""

from pathlib import Path
from typing import Annotated

from typer import BadParameter, Option

from canthus.store.names import DEFAULT_MODEL

DataDir = Annotated[
    Path | None,
    Option(help="Where your models are kept.", show_default="your user's data folder"),
]
ModelReference = Annotated[
    str | None,
    Option(help="A model's name, or name@3 for one version.", show_default=DEFAULT_MODEL),
]
MinFace = Annotated[float, Option(help="The smallest face, in pixels.")]
MaxFaces = Annotated[int | None, Option(help="Keep only so many, the largest.")]
MinScore = Annotated[float, Option(help="The lowest score to keep.")]
Force = Annotated[bool, Option("--force", help="Replace an output that exists.")]
Threads = Annotated[
    int | None, Option(help="How many images to work on at once.", show_default="one a core")
]
Yunet = Annotated[
    Path | None,
    Option(help="A YuNet ONNX file to find faces with, in place of the model's finder."),
]


def parse_pairs(texts: list[str] | None, option: str) -> dict[str, str]:
    """Return the values of a repeatable option that is written KEY=VALUE."""
    pairs = {}
    for text in texts or []:
        key, equals, value = text.partition("=")
        if not equals:
            raise BadParameter(f"{text!r} has no = sign.", param_hint=option)
        pairs[key] = value
    return pairs
