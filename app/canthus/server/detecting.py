"""From an upload to its faces, within the server's capacity."""

from collections.abc import Callable

from fastapi import Request

from canthus.pipeline.faces import Face
from canthus.pipeline.images import read_grey
from canthus.pipeline.model import Model
from canthus.pipeline.query import Query as Checked
from canthus.server.metrics import Stopwatch
from canthus.server.parameters import DetectQuery
from canthus.server.services import Services
from canthus.server.uploads import read_upload


async def answer_upload(
    request: Request,
    query: DetectQuery,
    services: Services,
    finish: Callable[[Model, bytes, tuple[int, ...], list[Face]], bytes],
) -> bytes:
    """`finish` makes the answer from the model, the file, the image's shape and its faces."""
    checked, model = query.checked(services.settings), await services.model(query.model, request)
    kind = model.name, query.min_face, query.max_faces, query.min_score, len(query.box)
    # A picture's cost does not follow from the last one's.
    caller = (request.scope["client"], kind) if type(query) is DetectQuery else object()

    def work(stopwatch: Stopwatch, max_pixels: int) -> bytes:
        answer = finish(model, image, *faces_of(model, image, checked, max_pixels, stopwatch))
        stopwatch("encode")
        return answer

    services.capacity.check()  # Before the body too, so that a refusal costs next to nothing.
    with services.capacity.buffer() as hold:
        image = await read_upload(request, "image", services.settings.max_image_bytes, hold)
        services.capacity.check()
        return await services.capacity.run_for(caller, work)


def faces_of(
    model: Model, image: bytes, query: Checked, max_pixels: int, stopwatch: Stopwatch
) -> tuple[tuple[int, ...], list[Face]]:
    grey = read_grey(image, max_pixels)
    stopwatch("decode")
    faces = model.pipeline.answer(grey, query, lambda: stopwatch("find"))
    stopwatch.found(len(faces))
    return grey.shape, faces
