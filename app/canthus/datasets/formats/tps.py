"""Rohlf's TPS: specimens in pixels, with y counted up from the bottom row."""

from dataclasses import dataclass, field

from canthus.datasets.formats.values import parse_number, parse_point_line
from canthus.datasets.records import Convention, Shape, Sheet, as_points, numbered
from canthus.errors import InvalidInputError

_TRACES = {"CURVES", "OUTLINES"}


@dataclass
class _Specimen:
    line: int
    fields: dict[str, str] = field(default_factory=dict)
    landmarks: list[str] = field(default_factory=list)


def read_tps(text: str, sheet: Sheet) -> None:
    sheet.convention = Convention(y_up=True, exif_blind=True)
    specimens = _split(text)
    if not specimens:
        raise InvalidInputError("it has no LM= line")
    for specimen in specimens:
        what = f"the specimen at line {specimen.line}"
        with sheet.part(what):
            image = specimen.fields.get("IMAGE") or specimen.fields.get("ID")
            if not image:
                raise InvalidInputError("it has no IMAGE= line")
            record = sheet.record_of(image)
            with sheet.part(what, record):
                record.shapes.append(_shape(specimen))
        for trace in sorted(_TRACES & specimen.fields.keys()):
            if specimen.fields[trace] != "0":
                sheet.unread[f"{trace}= block"] += 1


def _split(text: str) -> list[_Specimen]:
    specimens: list[_Specimen] = []
    for number, line in enumerate(text.splitlines(), 1):
        key, is_field, value = line.partition("=")
        key = key.strip().upper()
        if is_field and key in ("LM", "LM3"):
            specimens.append(_Specimen(number))
        if not specimens or not line.strip():
            continue
        specimen = specimens[-1]
        if is_field:
            specimen.fields[key] = value.strip().strip('"')
        elif _TRACES.isdisjoint(specimen.fields) and "VARIABLES" not in specimen.fields:
            specimen.landmarks.append(line)
    return specimens


def _shape(specimen: _Specimen) -> Shape:
    if "LM3" in specimen.fields:
        raise InvalidInputError("its landmarks are three-dimensional")
    count = len(specimen.landmarks)
    if count != parse_number(specimen.fields["LM"]):
        raise InvalidInputError(f"it has {count} points, but LM={specimen.fields['LM']}")
    # SCALE= turns pixels into lengths; the coordinates themselves stay pixels.
    points = [parse_point_line(line) for line in specimen.landmarks]
    return Shape(numbered(count), as_points(points))
