"""iBUG .pts: one face a file, counted from 1."""

from collections.abc import Iterator, Sequence

from canthus.pipeline.faces import Face


def pts_files(stem: str, faces: Sequence[Face]) -> Iterator[tuple[str, bytes]]:
    """Yield names and contents: photo.pts for the largest face, then photo_1.pts and so on."""
    for index, face in enumerate(faces):
        lines = "".join(f"{x + 1:.2f} {y + 1:.2f}\n" for x, y in face.points.tolist())
        text = f"version: 1\nn_points: {len(face.points)}\n{{\n{lines}}}\n"
        yield f"{stem}_{index}.pts" if index else f"{stem}.pts", text.encode()
