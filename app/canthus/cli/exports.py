"""Writes `canthus detect`'s results in the format that was asked for."""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Literal, NamedTuple

from canthus.cli.folders import Source
from canthus.cli.outputs import check_free, write_file, write_stream
from canthus.datasets.writers import Labelled, Writer
from canthus.datasets.writers.coco import write_coco
from canthus.datasets.writers.cvat import write_cvat
from canthus.datasets.writers.label_studio import write_label_studio
from canthus.datasets.writers.pts import pts_files
from canthus.datasets.writers.table import write_table
from canthus.pipeline.model import Model

Format = Literal["jsonl", "csv", "coco", "pts", "cvat", "label-studio"]
FORMAT_OF_SUFFIX: dict[str, Format] = {".csv": "csv", ".json": "coco", ".xml": "cvat"}


class Result(NamedTuple):
    source: Source
    labelled: Labelled | None
    line: bytes
    """Of JSON Lines, if that is the format or the file could not be read."""


def _earlier_pts(output: Path, sources: list[Source]) -> dict[Source, list[Path]]:
    """Return the .pts files that each image already has in the output."""
    of_stem = {output / source.stem: source for source in sources}
    found = defaultdict(list)
    for folder in {stem.parent for stem in of_stem}:
        for file in folder.glob("*.pts"):
            stems = file.stem, re.sub(r"_\d+$", "", file.stem)
            if owners := [of_stem[folder / stem] for stem in stems if folder / stem in of_stem]:
                found[owners[0]].append(file)
    return found


def write_pts(output: Path, sources: list[Source], results: Iterator[Result], force: bool) -> None:
    earlier = _earlier_pts(output, sources)
    for files in earlier.values():
        check_free(files[0], force)
    for source, labelled, _ in results:
        if labelled is not None:
            for file in earlier.get(source, ()):
                file.unlink()
            for name, text in pts_files(source.stem, labelled.faces):
                write_file(output / name, text)


def write_results(
    form: Format, output: Path | None, model: Model, results: Iterator[Result], image_url: str
) -> None:
    if form == "jsonl":
        write_stream(output, (result.line for result in results))
    else:
        writers: dict[str, Writer] = {"csv": write_table, "coco": write_coco, "cvat": write_cvat}
        writer = writers.get(form, partial(write_label_studio, url=image_url))
        write_stream(output, writer(model, (r.labelled for r in results if r.labelled)))
