"""Limits that only the connection can hold: on a request's head, and on answers left unread."""

import asyncio
from contextlib import ExitStack
from typing import Any

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from canthus.server.capacity import Capacity
from canthus.server.problems import MEDIA_TYPE, problem
from canthus.server.uploads import SLOWEST_BYTES_A_SECOND

# Room for a query of the most boxes, beside one read's worth of a body.
MAX_HEAD_BYTES = 400_000


class LimitedConnection(HttpToolsProtocol):
    def __init__(self, capacity: Capacity, silence: float, **options: Any) -> None:
        super().__init__(**options)
        self._capacity, self._silence = capacity, silence
        self._head_bytes: int | None = 0
        self._head_timer: asyncio.TimerHandle | None = None
        self._unread = ExitStack()

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._head_timer = self.loop.call_later(self._silence, transport.close)

    def on_message_begin(self) -> None:
        super().on_message_begin()
        self._head_bytes = 0
        self._head_timer = self._head_timer or self.loop.call_later(
            self._silence, self.transport.close
        )

    def on_headers_complete(self) -> None:
        self._end_head()
        super().on_headers_complete()

    def data_received(self, data: Any) -> None:
        super().data_received(data)
        if self._head_bytes is not None:
            self._head_bytes += len(data)
            if self._head_bytes > MAX_HEAD_BYTES and not self.transport.is_closing():
                body = problem(431, f"The request's head is over {MAX_HEAD_BYTES:,} bytes.").body
                head = f"HTTP/1.1 431 Too Large\r\nContent-Type: {MEDIA_TYPE}\r\n"
                self.transport.write(head.encode() + b"Connection: close\r\n\r\n" + body)
                self.transport.close()

    def pause_writing(self) -> None:
        super().pause_writing()
        size = self.transport.get_write_buffer_size()
        self._unread.enter_context(self._capacity.unread(size))
        patience = self._silence + min(size / SLOWEST_BYTES_A_SECOND, 10 * self._silence)
        self._unread.callback(self.loop.call_later(patience, self.transport.abort).cancel)

    def resume_writing(self) -> None:
        super().resume_writing()
        self._unread.close()

    def connection_lost(self, error: Exception | None) -> None:
        self._end_head()
        self._unread.close()
        super().connection_lost(error)

    def _end_head(self) -> None:
        if self._head_timer is not None:
            self._head_timer.cancel()
        self._head_bytes = self._head_timer = None
