"""Settles on one list of points for a whole dataset."""

import re
from collections import Counter
from collections.abc import Sequence

from canthus.datasets.records import Sheet
from canthus.errors import InvalidInputError


def choose_landmarks(sheets: list[Sheet]) -> tuple[str, ...]:
    """The list that most objects have. Where no file gives a list, every name that is used."""
    lists: Counter[tuple[str, ...]] = Counter()
    loose: set[str] = set()
    for sheet in sheets:
        for record in sheet.records:
            for shape in record.shapes:
                if not shape.listed:
                    loose.update(shape.names)
                elif shape.names:
                    lists[shape.names] += 1
    if not lists:
        implied = [name for sheet in sheets for name in sheet.order if name in loose]
        return tuple(dict.fromkeys([*implied, *sorted(loose, key=natural_order)]))
    votes: Counter[frozenset[str]] = Counter()
    for names, count in lists.items():
        votes[frozenset(names)] += count
    (winner, most), *others = votes.most_common(2)
    if others and others[0][1] == most:
        raise InvalidInputError(
            f"As many objects have {_summary(winner)} as have {_summary(others[0][0])}. "
            "A dataset holds one kind of object: split it."
        )
    return next(names for names in lists if frozenset(names) == winner)


def in_order(names: Sequence[str]) -> tuple[str, ...]:
    """A file's own order, except that numbers, which a tool may have sorted as text, count up."""
    return tuple(sorted(names, key=natural_order) if all(map(str.isdecimal, names)) else names)


def natural_order(name: str) -> list[tuple[int, str]]:
    """Puts "2" before "10"."""
    pieces = re.split(r"(\d+)", name)
    return [(len(piece) * (index % 2), piece) for index, piece in enumerate(pieces)]


def _summary(names: frozenset[str]) -> str:
    return f"{len(names)} points ({', '.join(sorted(names, key=natural_order)[:3])}, ...)"
