"""`canthus detect`."""

import os
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Annotated

import orjson
from typer import Argument, Exit, Option

from canthus.answers import Detection, describe_detection, parse_box
from canthus.cli.options import DataDir, ModelReference, Threads, Yunet
from canthus.cli.terminal import cause_of, progress_bar, report_error
from canthus.errors import InvalidInputError
from canthus.pipeline.images import IMAGE_SUFFIXES, read_grey
from canthus.pipeline.query import DEFAULT_MIN_FACE, DEFAULT_MIN_SCORE, check_search
from canthus.store.loading import load


def detect(
    paths: Annotated[list[Path], Argument(help="Images, or folders to search for images.")],
    model: ModelReference = None,
    box: Annotated[
        list[str] | None,
        Option(metavar="X,Y,W,H", help="Skip the search and fit one face here. Repeatable."),
    ] = None,
    min_face: Annotated[float, Option(help="The smallest face, in pixels.")] = DEFAULT_MIN_FACE,
    max_faces: Annotated[int | None, Option(help="Keep only so many, the largest.")] = None,
    min_score: Annotated[float, Option(help="The lowest score to keep.")] = DEFAULT_MIN_SCORE,
    data_dir: DataDir = None,
    threads: Threads = None,
    yunet: Yunet = None,
) -> None:
    """Print each image's faces as one line of JSON."""
    from canthus.settings import read_settings

    settings = read_settings(data_dir=data_dir, model=model, threads=threads, yunet=yunet)
    check_search(min_face, max_faces, min_score)
    boxes = [parse_box(text) for text in box] if box else None
    files = [file for path in paths for file in _images_at(path)]
    loaded = load(settings.model, settings.data_dir, settings.yunet)

    def answer(file: Path) -> Detection:
        grey = read_grey(file, settings.max_pixels)
        faces = loaded.detect(grey, boxes, min_face, max_faces, min_score)
        return describe_detection(loaded, grey, faces)

    failed = False
    with progress_bar() as progress:
        # On one terminal, the lines themselves show the progress, and a bar would garble them.
        task = progress.add_task("Detecting", total=len(files), visible=not sys.stdout.isatty())
        for file, future in zip(files, _in_order(answer, files, settings.threads), strict=True):
            # JSON cannot carry the bytes of a name that is not UTF-8.
            line: dict[str, object] = {"path": os.fsencode(file).decode(errors="replace")}
            try:
                line |= future.result()
            except (InvalidInputError, OSError) as error:
                failed = True
                report_error(error, line["path"])
                line["error"] = cause_of(error)
            sys.stdout.buffer.write(orjson.dumps(line, option=orjson.OPT_APPEND_NEWLINE))
            sys.stdout.buffer.flush()
            progress.advance(task)
    if failed:
        raise Exit(1)


def _images_at(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    files = sorted(
        file
        for file in path.rglob("*")
        if file.suffix.lower() in IMAGE_SUFFIXES and file.name[0] != "." and not file.is_dir()
    )
    if not files:
        raise InvalidInputError(f"The folder {path} holds no images.")
    return files


def _in_order(
    work: Callable[[Path], Detection], files: Iterable[Path], threads: int
) -> Iterator[Future[Detection]]:
    """Run only a little ahead of the reader, so that memory stays flat and Ctrl-C is quick."""
    with ThreadPoolExecutor(threads) as pool:
        ahead: deque[Future[Detection]] = deque()
        for file in files:
            ahead.append(pool.submit(work, file))
            if len(ahead) > 4 * threads:
                yield ahead.popleft()
        yield from ahead
