"""One version as one safetensors file: its arrays, their description and its card."""

import hashlib
import json
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from datetime import UTC, datetime
from typing import Any

import orjson
import safetensors.numpy
from safetensors import SafetensorError

from canthus.errors import CanthusError, DamagedModelError
from canthus.pipeline.packing import pack, packed_checksum, unpack
from canthus.pipeline.pipeline import Pipeline

FORMAT_VERSION = 1

Card = dict[str, Any]

# safetensors orders several metadata keys at random, so everything goes under one.
_METADATA_KEY = "canthus"
_LENGTH_BYTES = 8
_DEEPEST_CARD = 32
_CARD_TYPES = {
    "name": str,
    "version": int,
    "format_version": int,
    "checksum": str,
    "created": str,
    "landmarks": list,
}


def encode(name: str, version: int, pipeline: Pipeline, facts: Mapping[str, Any]) -> bytes:
    """Return the file. Its card is `facts`, with the fields that every card has set anew."""
    description, arrays = pack(pipeline)
    model_text = json.dumps(description)
    card = {
        "name": name,
        "version": version,
        "format_version": FORMAT_VERSION,
        "checksum": packed_checksum(model_text, arrays),
        "created": datetime.now(UTC).isoformat(timespec="seconds"),
        "landmarks": pipeline.landmarks,
    }
    card |= {field: value for field, value in facts.items() if field not in card}
    # orjson writes NaN as null, so that every card is JSON that any client can read.
    card_bytes = orjson.dumps(card, option=orjson.OPT_SERIALIZE_NUMPY | orjson.OPT_NON_STR_KEYS)
    envelope = {
        "format_version": FORMAT_VERSION,
        "card": card_bytes.decode(),
        "card_sha256": hashlib.sha256(card_bytes).hexdigest(),
        "model": model_text,
    }
    return safetensors.numpy.save(arrays, {_METADATA_KEY: json.dumps(envelope)})


def decode(data: bytes, label: str) -> tuple[Pipeline, Card]:
    """Check the whole file and rebuild it. `label` names it in a DamagedModelError."""
    with _refusing_damage(label):
        card, model_text = _read_header(lambda length: data[:length], label)
        arrays = safetensors.numpy.load(data)
        if packed_checksum(model_text, arrays) != card["checksum"]:
            raise DamagedModelError(f"{label} is damaged: its weights fail their checksum.")
        description = json.loads(model_text)
    pipeline = unpack(description, arrays)
    if not isinstance(pipeline, Pipeline) or list(pipeline.landmarks) != card["landmarks"]:
        raise DamagedModelError(f"{label} is damaged: it does not hold the model on its card.")
    return pipeline, card


def read_card(read_start: Callable[[int], bytes], label: str) -> Card:
    """Return the card alone, given a function that reads so many of the file's first bytes."""
    with _refusing_damage(label):
        return _read_header(read_start, label)[0]


def _read_header(read_start: Callable[[int], bytes], label: str) -> tuple[Card, str]:
    length = int.from_bytes(read_start(_LENGTH_BYTES), "little")
    header = orjson.loads(read_start(_LENGTH_BYTES + length)[_LENGTH_BYTES:])
    envelope = orjson.loads(header["__metadata__"][_METADATA_KEY])
    if envelope["format_version"] != FORMAT_VERSION:
        raise DamagedModelError(
            f"{label} has format version {envelope['format_version']}, and this release of "
            f"Canthus reads only version {FORMAT_VERSION}."
        )
    if hashlib.sha256(envelope["card"].encode()).hexdigest() != envelope["card_sha256"]:
        raise DamagedModelError(f"{label} is damaged: its card fails its checksum.")
    card = orjson.loads(envelope["card"])
    if not (
        all(isinstance(card[field], kind) for field, kind in _CARD_TYPES.items())
        and all(isinstance(landmark, str) for landmark in card["landmarks"])
    ):
        raise DamagedModelError(f"{label} is damaged: a field of its card has the wrong type.")
    if _depth(card) > _DEEPEST_CARD:
        raise DamagedModelError(f"{label} is damaged: its card is nested too deeply.")
    return card, envelope["model"]


def _depth(value: object) -> int:
    members = (
        value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    )
    return 1 + max(map(_depth, members), default=0)


@contextmanager
def _refusing_damage(label: str) -> Iterator[None]:
    try:
        yield
    except CanthusError:
        raise
    except (
        SafetensorError,
        ValueError,
        LookupError,
        TypeError,
        AttributeError,
        RecursionError,
    ) as error:
        raise DamagedModelError(
            f"{label} is damaged: it is cut short, altered, or not a Canthus model file."
        ) from error
