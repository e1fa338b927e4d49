"""`canthus track`."""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import orjson
from typer import Argument, BadParameter, Option

from canthus.answers import describe_detection
from canthus.cli.options import DataDir, Force, MaxFaces, MinFace, MinScore, ModelReference
from canthus.cli.outputs import check_free, write_stream
from canthus.cli.terminal import note_first_start, progress_bar
from canthus.pipeline.query import DEFAULT_MIN_FACE, DEFAULT_MIN_SCORE
from canthus.store.loading import load


def track(
    video: Annotated[Path, Argument(help="A video file.")],
    model: ModelReference = None,
    min_face: MinFace = DEFAULT_MIN_FACE,
    max_faces: MaxFaces = None,
    min_score: MinScore = DEFAULT_MIN_SCORE,
    output: Annotated[
        Path | None, Option("--output", "-o", help="A file for the lines.", show_default="stdout")
    ] = None,
    draw: Annotated[
        Path | None, Option(help="An .mp4 to write, with the faces drawn and no sound.")
    ] = None,
    force: Force = False,
    data_dir: DataDir = None,
) -> None:
    """Follow the faces through a video, and print one line of JSON a frame."""
    from canthus.pipeline.video import Video, VideoWriter
    from canthus.settings import read_settings

    settings = read_settings(data_dir=data_dir, model=model)
    source = Video(video)
    if output and draw and output.resolve() == draw.resolve():
        raise BadParameter("--output and --draw need a file each.")
    for file in filter(None, (output, draw)):
        check_free(file, force, [video])
    loaded = load(settings.model, settings.data_dir, settings.yunet)
    tracker = loaded.tracker(min_face, max_faces, min_score)
    drawn = VideoWriter(draw, source.rate) if draw else None
    note_first_start()

    def lines() -> Iterator[bytes]:
        for number, (seconds, frame) in enumerate(source.frames()):
            faces = tracker.update(frame)
            if drawn:
                drawn.write(loaded.draw(frame, faces))
            detection = describe_detection(loaded, frame.shape, faces)
            line = {"frame": number, "seconds": round(seconds, 3), **detection}
            yield orjson.dumps(line, option=orjson.OPT_APPEND_NEWLINE)
            progress.advance(task)

    with progress_bar() as progress:
        shown = output is not None or not sys.stdout.isatty()
        task = progress.add_task("Tracking", total=source.length or None, visible=shown)
        try:
            write_stream(output, lines())
        finally:
            if drawn:
                drawn.close()
        progress.update(task, total=1, completed=1)
