"""/v1/track: a WebSocket that takes a video's frames and answers with their faces."""

import asyncio
from contextlib import suppress
from functools import partial

import orjson
from fastapi import APIRouter, WebSocket, WebSocketDisconnect

from canthus.answers import describe_detection
from canthus.errors import CanthusError, InvalidInputError
from canthus.pipeline.images import read_grey
from canthus.pipeline.model import Model
from canthus.pipeline.tracker import Tracker
from canthus.server.metrics import Stopwatch
from canthus.server.parameters import SearchQuery
from canthus.server.problems import problem_of
from canthus.server.services import Services, Shared
from canthus.store.bucket import StorageError

router = APIRouter()

PROTOCOL = "canthus"
_GOING_AWAY, _REFUSED, _TRY_LATER = 1001, 1008, 1013


@router.websocket("/v1/track")
async def track(socket: WebSocket, services: Shared) -> None:
    """It accepts first and then names a fault, since a browser cannot read a refusal."""
    with suppress(WebSocketDisconnect):
        await socket.accept(PROTOCOL if PROTOCOL in socket.scope["subprotocols"] else None)
        try:
            query = SearchQuery.of(socket.scope)
            checked = query.checked(services.settings)
            model = await services.model(query.model, socket)
            tracker = model.tracker(checked.min_face, checked.max_faces, checked.min_score)
            with services.capacity.stream():
                await _follow(socket, services, model, tracker)
        except (CanthusError, StorageError) as error:
            problem = problem_of(error)
            await socket.send_text(problem.model_dump_json(exclude_none=True))
            await socket.close(_TRY_LATER if problem.status == 503 else _REFUSED)


async def _follow(socket: WebSocket, services: Services, model: Model, tracker: Tracker) -> None:
    """Each message gets one answer. A bad frame gets a problem, and the stream goes on."""

    def answer(frame: bytes | None, stopwatch: Stopwatch) -> str:
        if frame is None:
            raise InvalidInputError("Send each frame as a binary message that holds an image file.")
        grey = read_grey(frame, services.settings.max_pixels)
        stopwatch("decode")
        faces = tracker.update(grey)
        stopwatch.found(len(faces))
        return orjson.dumps(describe_detection(model, grey.shape, faces)).decode()

    while True:
        try:
            async with asyncio.timeout(services.settings.max_silence_seconds):
                message = await socket.receive()
        except TimeoutError:
            return await socket.close(_GOING_AWAY, "No frame came for too long.")
        if message["type"] == "websocket.disconnect":
            return None
        try:
            services.capacity.check()
            with services.capacity.buffer() as hold:
                hold(len(message.get("bytes") or b""))
                text = await services.capacity.run(partial(answer, message.get("bytes")))
        except CanthusError as error:
            text = problem_of(error).model_dump_json(exclude_none=True)
        await socket.send_text(text)
