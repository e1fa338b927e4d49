"""`canthus detect`."""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import orjson
from PIL import Image
from typer import Argument, BadParameter, Exit, Option

from canthus.answers import describe_detection, parse_box
from canthus.cli.exports import FORMAT_OF_SUFFIX, Format, Result, write_pts, write_results
from canthus.cli.folders import Source, find_images, text_of
from canthus.cli.options import (
    DataDir,
    Force,
    MaxFaces,
    MinFace,
    MinScore,
    ModelReference,
    Threads,
    Yunet,
)
from canthus.cli.outputs import check_free, write_file
from canthus.cli.spreading import in_order
from canthus.cli.terminal import cause_of, note_first_start, progress_bar, report_error
from canthus.datasets.writers import Labelled
from canthus.datasets.writers.label_studio import LOCAL_FILES
from canthus.errors import InvalidInputError
from canthus.pipeline.alignment import DEFAULT_SIZE, Template, template_for
from canthus.pipeline.drawing import draw_faces
from canthus.pipeline.faces import Face
from canthus.pipeline.images import encoded, read_colour, read_grey
from canthus.pipeline.model import Model
from canthus.pipeline.query import DEFAULT_MIN_FACE, DEFAULT_MIN_SCORE, Query
from canthus.store.loading import load

_VIDEO_SUFFIXES = {".mp4", ".mov", ".m4v", ".mkv", ".webm", ".avi"}


def detect(
    paths: Annotated[list[Path], Argument(help="Images, or folders to search for images.")],
    model: ModelReference = None,
    box: Annotated[
        list[str] | None,
        Option(metavar="X,Y,W,H", help="Skip the search and fit one face here. Repeatable."),
    ] = None,
    min_face: MinFace = DEFAULT_MIN_FACE,
    max_faces: MaxFaces = None,
    min_score: MinScore = DEFAULT_MIN_SCORE,
    form: Annotated[
        Format | None,
        Option(
            "--format", show_default="by --output: .csv, .json is coco, .xml is cvat; else jsonl"
        ),
    ] = None,
    output: Annotated[
        Path | None,
        Option("--output", "-o", help="A file, or for pts a folder.", show_default="stdout"),
    ] = None,
    force: Force = False,
    draw: Annotated[
        Path | None, Option(help="A folder for the photos with their faces drawn.")
    ] = None,
    crops: Annotated[Path | None, Option(help="A folder for each face's aligned crop.")] = None,
    crop_size: Annotated[int, Option(help="A crop's side in pixels.")] = DEFAULT_SIZE,
    image_url: Annotated[
        str, Option(help="For label-studio: what comes before each image's name.")
    ] = LOCAL_FILES,
    data_dir: DataDir = None,
    threads: Threads = None,
    yunet: Yunet = None,
) -> None:
    """Find the faces in images, and write them as JSON Lines or as annotations to correct."""
    from canthus.settings import read_settings

    settings = read_settings(data_dir=data_dir, model=model, threads=threads, yunet=yunet)
    query = Query(
        [parse_box(text) for text in box] if box else None, min_face, max_faces, min_score
    )
    form = form or FORMAT_OF_SUFFIX.get(output.suffix.lower() if output else "", "jsonl")
    if video := next((path for path in paths if path.suffix.lower() in _VIDEO_SUFFIXES), None):
        raise InvalidInputError(f"{video} is a video. `canthus track` follows its faces.")
    sources = find_images(paths, output if form == "pts" else output and output.parent)
    if output is not None:
        check_free(output, force, (source.file for source in sources))
    elif form == "pts":
        raise BadParameter("pts needs --output, a folder.", param_hint="--format")
    loaded = load(settings.model, settings.data_dir, settings.yunet)
    template = template_for(loaded.pipeline, crop_size)
    note_first_start()

    def answer(source: Source) -> Result:
        data = source.file.read_bytes()
        grey = read_grey(data, settings.max_pixels)
        faces = loaded.pipeline.answer(grey, query)
        extras: list[dict[str, object]] = []
        if draw or crops:
            picture = read_colour(data, settings.max_pixels)
            extras = _write_crops(picture, faces, template, crops / source.stem) if crops else []
            if draw:
                draw_faces(picture, faces)
                write_file(draw / f"{source.stem}.drawn.jpg", encoded(picture, "jpeg"))
        line = _line(source, loaded, grey.shape, faces, extras) if form == "jsonl" else b""
        height, width = grey.shape
        return Result(source, Labelled(text_of(source.name), width, height, faces), line)

    def attempt(source: Source) -> Result | Exception:
        try:
            return answer(source)
        except (InvalidInputError, OSError) as error:
            return error

    # A fork has none of OpenCV's threads, and YuNet would wait for them.
    warm_up = None if settings.yunet else loaded.warm_up
    failures = []
    with (
        in_order(attempt, sources, settings.threads, warm_up) as outcomes,
        progress_bar() as progress,
    ):
        # On one terminal, the lines themselves show the progress, and a bar would garble them.
        shown = output is not None or not sys.stdout.isatty()
        task = progress.add_task("Detecting", total=len(sources), visible=shown)

        def results() -> Iterator[Result]:
            for source, outcome in zip(sources, outcomes, strict=True):
                if isinstance(outcome, Exception):
                    failures.append(source)
                    yield _reported(source, outcome)
                else:
                    yield outcome
                progress.advance(task)
            if len(failures) == len(sources):  # So that an earlier output stays.
                raise Exit(1)

        if form == "pts" and output is not None:
            write_pts(output, sources, results(), force)
        else:
            write_results(form, output, loaded, results(), image_url)
    if failures:
        raise Exit(1)


def _reported(source: Source, error: Exception) -> Result:
    report_error(error, getattr(error, "filename", None) or text_of(source.file))
    line = {"path": text_of(source.file), "error": cause_of(error)}
    return Result(source, None, orjson.dumps(line) + b"\n")


def _write_crops(
    picture: Image.Image, faces: list[Face], template: Template, stem: Path
) -> list[dict[str, object]]:
    """Return what each face's JSON says of its crop."""
    extras: list[dict[str, object]] = []
    for number, face in enumerate(faces, 1):
        crop, file = template.crop(picture, face), Path(f"{stem}.face{number}.png")
        write_file(file, encoded(Image.fromarray(crop.pixels), "png"))
        extras.append({"crop": text_of(file), "transform": crop.transform.tolist()})
    surplus = len(faces) + 1  # An earlier run may have found more faces.
    while (file := Path(f"{stem}.face{surplus}.png")).is_file():
        file.unlink()
        surplus += 1
    return extras


def _line(
    source: Source,
    model: Model,
    shape: tuple[int, ...],
    faces: list[Face],
    extras: list[dict[str, object]],
) -> bytes:
    detection = describe_detection(model, shape, faces)
    line = {"path": text_of(source.file), **detection}
    if extras:
        line["faces"] = [{**a, **b} for a, b in zip(detection["faces"], extras, strict=True)]
    return orjson.dumps(line, option=orjson.OPT_APPEND_NEWLINE)
