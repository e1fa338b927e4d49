"""Reads a zip or a folder of annotated images."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Callable
from pathlib import Path

from pydantic import ValidationError

from canthus.datasets.archive import Archive, extension, open_archive
from canthus.datasets.dataset import Annotation, Dataset, Photo, Problem
from canthus.datasets.formats.recognition import READERS
from canthus.datasets.landmarks import choose_landmarks
from canthus.datasets.limits import DEFAULT_LIMITS, Limits, check_limit
from canthus.datasets.merging import merge
from canthus.datasets.placing import Canvas, choose_canvas, place
from canthus.datasets.records import Record, Sheet, describe
from canthus.datasets.references import ImageIndex, same_reference
from canthus.errors import InvalidInputError, TooLargeError
from canthus.pipeline.images import IMAGE_SUFFIXES, read_grey, read_orientation, read_size

_BACKGROUND_FOLDERS = {"backgrounds", "negatives"}
_CAUSES_SHOWN = 5

_Mentions = dict[Sheet, list[Record]]


class UnusableDatasetError(InvalidInputError):
    """Not one image could be read with its annotations."""

    def __init__(self, problems: list[Problem]) -> None:
        causes = [f"{problem.file}: {problem.cause}" for problem in problems[:_CAUSES_SHOWN]]
        if len(problems) > _CAUSES_SHOWN:
            causes.append(f"There are {len(problems) - _CAUSES_SHOWN} more problems.")
        super().__init__(" ".join(["The dataset has no usable image.", *causes]))
        self.problems = tuple(problems)


def read_dataset(path: Path, limits: Limits = DEFAULT_LIMITS, *, verify: bool = False) -> Dataset:
    """Read the annotations and each image's header; the pixels stay in `path` until asked for.

    With `verify`, every image is decoded once, so that damaged ones are left out now.
    """
    archive = open_archive(path, limits)
    images = [file for file in archive.files if extension(file) in IMAGE_SUFFIXES]
    sheets = _read_sheets(archive, limits)
    mentions = _find_images(sheets, ImageIndex(images))
    landmarks = choose_landmarks(sheets)
    _check_counts(sheets, len(landmarks), limits)
    rows = {name: row for row, name in enumerate(landmarks)}
    photos = []
    problems = []
    for image in images:
        try:
            if sheets and image not in mentions and not _in_background_folder(image):
                raise InvalidInputError(
                    "no annotation names it (a background belongs in a folder named backgrounds)"
                )
            photos.append(
                _photo(image, archive.files[image], mentions.get(image, {}), rows, verify)
            )
        except InvalidInputError as error:
            problems.append(Problem(image, f"Left out: {describe(error)}."))
    problems = [
        *archive.problems,  # First, since a file that was left out explains what follows.
        *(problem for sheet in sheets for problem in sheet.problems),
        *problems,
        *(
            Problem(file, "Left out: it is neither an image nor a known kind of annotation file.")
            for file in archive.files
            if extension(file) not in IMAGE_SUFFIXES and extension(file) not in READERS
        ),
    ]
    if not photos:
        raise UnusableDatasetError(problems)
    name = path.resolve().name if path.is_dir() else path.stem
    return Dataset(name, landmarks, tuple(photos), tuple(problems))


def _read_sheets(archive: Archive, limits: Limits) -> list[Sheet]:
    # An annotation file that could not be opened still shows that the images are not backgrounds.
    sheets = [
        Sheet(item.file, limits) for item in archive.problems if extension(item.file) in READERS
    ]
    for file, read in archive.files.items():
        if reader := READERS.get(extension(file)):
            sheet = Sheet(file, limits)
            try:
                reader(read(), sheet)
                sheet.note_totals()
            except TooLargeError:
                raise
            except (InvalidInputError, ValidationError) as error:
                sheet = Sheet(file, limits)
                sheet.note(f"Left out: {describe(error)}.")
            sheets.append(sheet)
    return sheets


def _check_counts(sheets: list[Sheet], landmarks: int, limits: Limits) -> None:
    objects: Counter[str] = Counter()
    for sheet in sheets:
        for record in sheet.records:
            objects[record.image] += len(record.shapes)
    check_limit(max(objects.values(), default=0), limits.objects_per_image, "objects on one image")
    limits.check_points(objects.total(), landmarks)


def _find_images(sheets: list[Sheet], index: ImageIndex) -> dict[str, _Mentions]:
    mentions: dict[str, _Mentions] = defaultdict(lambda: defaultdict(list))
    for sheet in sheets:
        for record in sheet.records:
            try:
                mentions[index.find(record.image, sheet.file, record.alias)][sheet].append(record)
            except InvalidInputError as error:
                sheet.note(f"Left out {record.image}: {describe(error)}.")
                record.shapes = []  # They get no say in the dataset's landmarks.
    for image, group in mentions.items():
        for sheet, records in group.items():
            if not all(same_reference(record.image, records[0].image) for record in records):
                _drop_lookalikes(image, records, sheet, index)
    return mentions


def _drop_lookalikes(image: str, records: list[Record], sheet: Sheet, index: ImageIndex) -> None:
    """Of different paths that end in one image's name, only its own path is sure to mean it."""
    for record in records:
        if index.beside(record.image, sheet.file) != image and record.image != image:
            sheet.note(
                f"Left out {record.image}: it is one of several paths that could be {image}."
            )
            record.shapes, record.incomplete = [], True


def _in_background_folder(image: str) -> bool:
    return not _BACKGROUND_FOLDERS.isdisjoint(image.lower().split("/")[:-1])


def _photo(
    name: str, read: Callable[[], bytes], mentions: _Mentions, rows: dict[str, int], verify: bool
) -> Photo:
    data = read()
    width, height = read_size(data)
    if verify:
        read_grey(data)
    annotations = _annotations(Canvas(width, height, read_orientation(data)), mentions, rows)
    incomplete = any(record.incomplete for records in mentions.values() for record in records)
    if incomplete and not annotations and not _in_background_folder(name):
        raise InvalidInputError("it has no usable annotation, and is not known to be a background")
    return Photo(name, width, height, hashlib.sha256(data).hexdigest(), annotations, read)


def _annotations(
    stored: Canvas, mentions: _Mentions, rows: dict[str, int]
) -> tuple[Annotation, ...]:
    held: list[Annotation] = []
    for sheet, records in mentions.items():
        for record in records:
            added = _place_record(record, sheet, stored, rows)
            try:
                merged = merge(held, added)
                differ = len(merged) > min(len(held), len(added))
                if record.rival and record is not records[0] and differ:
                    raise InvalidInputError("they do not mark the same objects")
            except InvalidInputError as error:
                files = " and ".join(source.file for source in mentions)
                raise InvalidInputError(f"it is annotated twice, in {files}: {error}") from error
            if len(merged) < len(held) + len(added):
                sheet.note(f"An object on {record.image} is annotated twice; it is used once.")
            elif held and added and record is records[0] and not sheet.one_object:
                sheet.note(f"Another file marks other objects on {record.image}; all are used.")
            held = merged
    return tuple(held)


def _place_record(
    record: Record, sheet: Sheet, stored: Canvas, rows: dict[str, int]
) -> list[Annotation]:
    placed = []
    with sheet.part(record.image, record):
        canvas = choose_canvas(record, stored, sheet)
        for shape in record.shapes:
            with sheet.part(f"an object on {record.image}", record):
                placed.append(place(shape, canvas, sheet.convention, rows))
    return placed
