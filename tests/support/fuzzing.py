"""Seeded damage to text and to JSON. FUZZ_ROUNDS multiplies how much of it the tests try."""

import os
import re
from copy import deepcopy
from random import Random

ROUNDS = int(os.environ.get("FUZZ_ROUNDS", "1"))
NUMBERS = [0, 1, -1, 2, 3, 16, 17, 255, 513, 2**31, 2**63, 10**400, 0.5, -0.5, 1e-320, 1e7, 1e308]
ODD = [*NUMBERS, float("nan"), float("inf"), None, True, "", "a", "\ud800", "\0", "²", [], {}, [[]]]
_WORDS = [
    *map(str, ODD),
    "9" * 5000,
    "../x",
    '"',
    "<",
    "&#0;",
    "\n",
    "\r",
    ",",
    ";",
    "=",
    "1,5",
    "٣",
]
_TOKEN = re.compile(r"[\w.+-]+|\s+|.", re.DOTALL)


def damaged_text(text: str, rng: Random) -> bytes:
    pieces = _TOKEN.findall(text) if rng.random() < 0.7 else text.splitlines(keepends=True)
    for _ in range(rng.choice((1, 1, 2, 5))):
        # Headers come first, and say the most about what follows.
        place = int(len(pieces) * rng.random() ** rng.choice((1, 3)))
        span = slice(place, place + rng.choice((0, 1, 1, 1, 3, 30)))
        pieces[span] = rng.choice(
            ([], [rng.choice(_WORDS)], rng.sample(pieces, min(len(pieces), 1)))
        )
    return "".join(pieces).encode(errors="surrogatepass")


def damage_tree(tree: object, rng: Random) -> None:
    """Replace, drop or repeat one member of nested lists and dictionaries, in place."""
    places, pending = [], [tree]
    while pending:
        node = pending.pop()
        keys = list(node) if isinstance(node, dict) else range(len(node))
        places += [(node, key) for key in rng.sample(keys, min(len(keys), 12))]
        pending += [node[key] for key in keys if isinstance(node[key], dict | list)]
    if not places:
        return
    (node, key), (other, other_key) = rng.choice(places), rng.choice(places)
    old, chance = node[key], rng.random()
    if isinstance(old, int | float) and chance < 0.6:
        node[key] = type(old)(
            rng.choice((old + 1, old - 1, 2 * old, old // 2, 16, 128)) if abs(old) < 1e99 else 0
        )
    elif chance < 0.8:
        node[key] = deepcopy(rng.choice((rng.choice(ODD), rng.choice(ODD), other[other_key])))
    elif isinstance(node, list) and chance < 0.9:
        node.append(deepcopy(old))
    else:
        del node[key]
