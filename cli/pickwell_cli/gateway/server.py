"""Runs the gateway on Uvicorn."""

import contextlib
import errno
import gc
import logging
import os
import socket
from collections.abc import Callable, Mapping
from pathlib import Path

import uvicorn

from pickwell.errors import ConflictError
from pickwell_cli.gateway.app import Gateway, static_pages
from pickwell_cli.gateway.schedule import start_schedule
from pickwell_cli.gateway.workers import AdminWorkers
from pickwell_functions.runtime import Runtime, current_runtime


class _Server(uvicorn.Server):
    def __init__(self, runtime: Runtime, pages: Path | None) -> None:
        self._runtime, self._admin = runtime, AdminWorkers()
        gateway = Gateway(self._admin, runtime.store.events, static_pages(pages) if pages else {})
        # Uvicorn's access log would hold addresses and client keys, and it would believe X-Forwarded-For.
        options = uvicorn.Config(
            gateway,
            access_log=False,
            proxy_headers=False,
            server_header=False,
            lifespan="off",
            ws="none",
            log_level="warning",
            interface="asgi3",
            timeout_graceful_shutdown=5,
        )
        super().__init__(options)

    async def on_tick(self, counter: int) -> bool:
        if counter % 10 == 0:
            self._runtime.counters.flush()
        return await super().on_tick(counter)

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        await super().shutdown(sockets)
        self._runtime.counters.flush()
        self._admin.stop()


def _listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family, backlog=2048)
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise ConflictError(f"port {port} is in use; choose another with --port, or any with --port 0") from error
        raise


def serve(
    environ: Mapping[str, str], host: str, port: int, announce: Callable[[str], None], pages: Path | None = None
) -> None:
    """Serve the store that `environ` names until interrupted. `announce` gets the base URL once it is listening."""
    for name in [name for name in os.environ if name.startswith("PICKWELL_") and name != "PICKWELL_REFRESH_SECONDS"]:
        del os.environ[name]
    os.environ.update(environ)
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    runtime = current_runtime(visitor_waits=True)
    with _listen(host, port) as listener:
        server = _Server(runtime, pages)
        if "PICKWELL_BUCKET" not in environ:
            start_schedule(runtime)
        shown_host = f"[{host}]" if listener.family == socket.AF_INET6 else host
        announce(f"http://{shown_host}:{listener.getsockname()[1]}")
        # What is loaded by now lives for good; the collector need not pause requests to walk it.
        gc.freeze()
        with contextlib.suppress(KeyboardInterrupt):
            server.run([listener])
