"""Calling the product as its users do: a handler by an API Gateway event, the CLI, and a real server."""

import contextlib
import json
import os
import re
import subprocess
import sys
from typing import Any, NamedTuple
from urllib.parse import urlencode

from pickwell_cli.gateway.events import gateway_event

BROWSER = {
    "origin": "http://localhost",
    "user-agent": "Mozilla/5.0 (X11; Linux x86_64; rv:140.0) Gecko/20100101 Firefox/140.0",
}


class Answer(NamedTuple):
    status: int
    body: Any
    headers: dict
    cookies: list

    @property
    def ids(self):
        return [item["item_id"] for item in self.body["items"]]


def call(handler, method, path, body=None, *, query=None, headers=None, ip="127.0.0.1"):
    """`body` is sent as it is if bytes, and otherwise as JSON."""
    data = body if isinstance(body, bytes) else b"" if body is None else json.dumps(body).encode()
    sent = [(name.lower(), value) for name, value in {**BROWSER, **(headers or {})}.items() if value is not None]
    reply = handler(gateway_event(method, path, urlencode(query or {}, doseq=True), sent, data, ip), None)
    is_json = reply["headers"].get("Content-Type") == "application/json" and reply["body"]
    content = json.loads(reply["body"]) if is_json else reply["body"]
    return Answer(reply["statusCode"], content, reply["headers"], reply["cookies"])


def pickwell(home, *arguments, check=True, stdin=None):
    """Runs the command in a process of its own."""
    command = [sys.executable, "-m", "pickwell_cli", "--home", str(home), *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, input=stdin, check=False)
    assert "Traceback" not in done.stderr, done.stderr
    assert not check or done.returncode == 0, done.stderr
    return done


@contextlib.contextmanager
def serving(home, program=(sys.executable, "-m", "pickwell_cli"), **options):
    """Yields the base URL and the process of a `pickwell serve` on a free loopback port."""
    command = [*program, "--home", str(home), "serve", "--port", "0"]
    environ = os.environ | {"PICKWELL_REFRESH_SECONDS": "0"}
    with subprocess.Popen(command, env=environ, stdout=subprocess.PIPE, text=True, **options) as server:
        try:
            yield re.search(r"http://\S+", server.stdout.readline())[0], server
        finally:
            server.terminate()
