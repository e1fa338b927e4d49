"""Rewrites DeepLabCut's table, with its stacked header, in the plain wide layout."""

from collections import defaultdict

from canthus.errors import InvalidInputError

Row = tuple[int, list[str]]
"""A line's number and its cells."""

_LEVELS = ("scorer", "individuals", "bodyparts", "coords")


def is_deeplabcut(rows: list[Row]) -> bool:
    return {"bodyparts", "coords"} <= {cells[0].lower() for _, cells in rows[: len(_LEVELS)]}


def flatten(rows: list[Row]) -> list[Row]:
    """A header, then one row for each animal on each image."""
    levels = {c[0].lower(): c for _, c in rows[: len(_LEVELS)] if c[0].lower() in _LEVELS}
    animals: dict[str, dict[str, int]] = defaultdict(dict)
    nobody = [""] * len(levels["coords"])
    stacked = zip(
        levels.get("individuals", nobody), levels["bodyparts"], levels["coords"], strict=False
    )
    for index, (animal, part, axis) in enumerate(stacked):
        if axis.lower() in ("x", "y"):
            animals[animal][f"{part}_{axis}"] = index
    if not animals:
        raise InvalidInputError("its 'coords' row has no x or y")
    headings = list(dict.fromkeys(name for columns in animals.values() for name in columns))
    # Newer versions split the image's path over the columns before the points.
    first = min(min(columns.values()) for columns in animals.values())
    flat = [(rows[0][0], ["image", *headings])]
    for line, cells in rows[len(levels) :]:
        by_index = dict(enumerate(cells))
        found = [
            [by_index.get(columns.get(name, -1), "") for name in headings]
            for columns in animals.values()
        ]
        for values in [values for values in found if any(values)] or found[:1]:
            flat.append((line, ["/".join(cells[:first]), *values]))
    return flat
