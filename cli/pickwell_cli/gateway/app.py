"""The ASGI app that hands each request to the function that API Gateway would."""

import logging
import mimetypes
import re
from collections.abc import Awaitable, Callable, Mapping
from pathlib import Path
from typing import Any

from pickwell.errors import PickwellError, TooLargeError, UnavailableError
from pickwell.limits import MAX_UPLOAD_BYTES
from pickwell.storage.folder import SpoolSink
from pickwell.storage.ports import EventSink
from pickwell_cli.gateway.commits import GroupCommit
from pickwell_cli.gateway.events import gateway_event, http_parts
from pickwell_cli.gateway.workers import AdminWorkers
from pickwell_functions import recommend, track
from pickwell_functions.web import error_reply

Message = dict[str, Any]
Parts = tuple[int, list[tuple[bytes, bytes]], bytes]

_ADMIN = re.compile(r"/admin($|/)|/v1/admin/|/openapi\.json$")
_TRACK = re.compile(r"/v1/sites/[^/]+/events$|/tracker\.js$")
# Room for a form's other fields, so that the handler itself can say what to do about a large upload.
_MAX_REQUEST_BYTES = MAX_UPLOAD_BYTES * 2
_TOO_LARGE = TooLargeError(f"body: at most {MAX_UPLOAD_BYTES:,} bytes; `pickwell import` takes larger files")

logger = logging.getLogger(__name__)


def _refusal(error: PickwellError, headers: Mapping[str, str]) -> Parts:
    reply = error_reply(error)
    return http_parts({"statusCode": reply.status_code, "headers": {**headers, **reply.headers}, "body": reply.body})


def static_pages(folder: Path) -> dict[str, Parts]:
    """A folder's files by URL path, read once, so that no request names a file on disk."""
    pages = {}
    for file in filter(Path.is_file, folder.rglob("*")):
        kind, body = mimetypes.guess_type(file)[0] or "application/octet-stream", file.read_bytes()
        headers = [(b"content-type", kind.encode()), (b"content-length", b"%d" % len(body))]
        pages[f"/{file.relative_to(folder).as_posix()}".removesuffix("index.html")] = (200, headers, body)
    return pages


class Gateway:
    def __init__(self, admin: AdminWorkers, sink: EventSink, pages: Mapping[str, Parts]) -> None:
        self._admin = admin
        self._commit = GroupCommit(sink) if isinstance(sink, SpoolSink) else None
        self._pages = {"/": (307, [(b"location", b"/admin"), (b"content-length", b"0")], b""), **pages}

    async def __call__(
        self, scope: Message, receive: Callable[[], Awaitable[Message]], send: Callable[[Message], Awaitable[None]]
    ) -> None:
        body = bytearray()
        message: Message = {"more_body": True}
        while message.get("more_body") and len(body) <= _MAX_REQUEST_BYTES:
            message = await receive()
            if message["type"] == "http.disconnect":
                return
            body += message["body"]
        status, headers, content = (
            _refusal(_TOO_LARGE, {}) if len(body) > _MAX_REQUEST_BYTES else await self._answer(scope, bytes(body))
        )
        await send({"type": "http.response.start", "status": status, "headers": headers})
        await send({"type": "http.response.body", "body": content})

    async def _answer(self, scope: Message, body: bytes) -> Parts:
        path = scope["path"]
        if path in self._pages:
            return self._pages[path]
        headers = [(name.decode("latin-1"), value.decode("latin-1")) for name, value in scope["headers"]]
        query = scope["query_string"].decode(errors="replace")
        event = gateway_event(scope["method"], path, query, headers, body, scope["client"][0])
        if _ADMIN.match(path):
            return http_parts(await self._admin.handle(event))
        function = track if _TRACK.match(path) else recommend
        appends = self._commit.appends if self._commit else 0
        reply = function.handler(event, None)
        if self._commit and self._commit.appends > appends:
            try:
                await self._commit.durable()
            except UnavailableError as error:
                if function is track:
                    return _refusal(error, reply["headers"])
                logger.error("an exposure may be lost: %s", error)
        return http_parts(reply)
