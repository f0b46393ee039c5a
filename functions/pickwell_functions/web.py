"""What the HTTP handlers share, on top of Powertools' router: validation, errors and per-site CORS.

Powertools keeps the current event in a class attribute, so a process handles one request at a time, as on Lambda.
"""

import base64
import logging
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeVar, get_origin, get_type_hints
from urllib.parse import parse_qs

import orjson
from aws_lambda_powertools.event_handler import APIGatewayHttpResolver, Response
from pydantic import BaseModel, ValidationError

from pickwell.errors import InvalidInputError, NotFoundError, PickwellError, RateLimitedError, TooLargeError
from pickwell.limits import MAX_BODY_BYTES
from pickwell.live import LiveSite
from pickwell_functions.runtime import Runtime, current_runtime

Event = dict[str, Any]
Reply = Response[Any]
M = TypeVar("M", bound=BaseModel)
View = TypeVar("View", bound=Callable[..., Reply])

_GREEDY = re.compile(r"(.*)<(\w+)\+>")
_PREFLIGHT = {
    "Access-Control-Allow-Methods": "GET, POST",
    "Access-Control-Allow-Headers": "Content-Type",
    "Access-Control-Max-Age": "7200",
}

logger = logging.getLogger(__name__)


def json_reply(content: object, status: int = 200, headers: Mapping[str, str] | None = None) -> Reply:
    text = content.model_dump_json() if isinstance(content, BaseModel) else orjson.dumps(content).decode()
    safety = {"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff"}
    return Response(status, "application/json", text, {**safety, **(headers or {})})


def error_reply(error: PickwellError) -> Reply:
    message = str(error)
    if error.status >= 500:
        # The cause may name buckets and roles, so it goes to the log alone.
        logger.error("%s", error)
        message = "the service can't answer just now; try again"
    headers = {"Retry-After": str(error.retry_after)} if isinstance(error, RateLimitedError) else {}
    return json_reply({"error": {"code": error.code, "message": message}}, error.status, headers)


class Request:
    def __init__(self, event: Event, runtime: Runtime, site_name: str | None) -> None:
        self.event, self.runtime, self._site_name = event, runtime, site_name
        self.headers: Mapping[str, str] = event.get("headers") or {}
        """Names are in lower case."""

    @property
    def source_ip(self) -> str:
        return str(self.event["requestContext"]["http"]["sourceIp"])

    @cached_property
    def live(self) -> LiveSite:
        """The site that the path names."""
        return self.runtime.sites[self._site_name or ""]

    def body(self, limit: int = MAX_BODY_BYTES) -> bytes:
        text: str = self.event.get("body") or ""
        data = base64.b64decode(text) if self.event.get("isBase64Encoded") else text.encode(errors="replace")
        if len(data) > limit:
            raise TooLargeError(f"body: at most {limit:,} bytes")
        return data

    def query(self, model: type[M]) -> M:
        # The parsed form of the query joins repeats with commas, which IDs may hold too.
        given = parse_qs(self.event.get("rawQueryString") or "")
        fields = model.model_fields
        return model.model_validate(
            {
                name: values if get_origin(fields[name].annotation) is list else values[-1]
                for name, values in given.items()
                if name in fields
            }
        )


@dataclass(frozen=True)
class Route:
    method: str
    path: str
    view: Callable[..., Reply]
    query: type[BaseModel] | None
    body: type[BaseModel] | None
    reply: object
    """The type of a successful JSON answer, for the OpenAPI document."""
    status: int


class Api:
    """The routes of one Lambda function, and its handler."""

    def __init__(self, *, public: bool, guard: Callable[[Request, Route], Reply | None] | None = None) -> None:
        """`guard` runs first on every route, and may raise or answer in the view's place."""
        self._public, self._guard = public, guard
        self._resolver = APIGatewayHttpResolver()
        self._resolver.not_found(lambda _: error_reply(NotFoundError("there is no such route")))
        self.routes: list[Route] = []

    def route(self, method: str, path: str, *, reply: object = None, status: int = 200) -> Callable[[View], View]:
        """Register `view(request, ...)`.

        It gets each `<name>` of the path, except `<site>`, which is `request.live`. A last `<name+>` takes all the
        rest of the path. A parameter called `query` or `body` gets that part, validated by its annotation.
        """

        def register(view: View) -> View:
            hints = get_type_hints(view)
            if self._public and "<site>" in path and all(route.path != path for route in self.routes):
                self._mount(Route("OPTIONS", path, _preflight, None, None, None, 204))
            self.routes.append(route := Route(method, path, view, hints.get("query"), hints.get("body"), reply, status))
            self._mount(route)
            return view

        return register

    def _mount(self, route: Route) -> None:
        greedy = _GREEDY.fullmatch(route.path)

        def dispatch(**parts: str) -> Reply:
            event = self._resolver.current_event
            if greedy:
                parts[greedy[2]] = event.path.split("/", greedy[1].count("/"))[-1]
            site_name = parts.pop("site", None)
            request = Request(event.raw_event, current_runtime(visitor_waits=self._public), site_name)
            return self._answer(route, request, parts, cors=self._public and site_name is not None)

        self._resolver.route(f"{greedy[1]}.+" if greedy else route.path, route.method)(dispatch)

    def _answer(self, route: Route, request: Request, arguments: dict[str, Any], *, cors: bool) -> Reply:
        allowed_origin = None
        try:
            if cors and (origin := request.headers.get("origin")) and request.live.settings.allows_origin(origin):
                allowed_origin = origin
            reply = (self._guard and self._guard(request, route)) or _call(route, request, arguments)
        except PickwellError as error:
            reply = error_reply(error)
        except Exception:
            logger.exception("%s %s failed", route.method, route.path)
            reply = json_reply({"error": {"code": "internal", "message": "the service failed; see its log"}}, 500)
        if cors:
            reply.headers["Vary"] = "Origin"
        if allowed_origin:
            reply.headers["Access-Control-Allow-Origin"] = allowed_origin
            reply.headers["Access-Control-Expose-Headers"] = "Retry-After"
        request.runtime.finish_invocation()
        return reply

    def __call__(self, event: Event, context: Any) -> Event:
        return self._resolver.resolve(event, context)


def _call(route: Route, request: Request, arguments: dict[str, Any]) -> Reply:
    try:
        if route.query:
            arguments["query"] = request.query(route.query)
        if route.body:
            arguments["body"] = route.body.model_validate_json(request.body().strip() or b"{}")
    except ValidationError as error:
        raise InvalidInputError.naming_fields(error) from error
    return route.view(request, **arguments)


def _preflight(request: Request) -> Reply:
    return Response(204, headers=dict(_PREFLIGHT), body="")
