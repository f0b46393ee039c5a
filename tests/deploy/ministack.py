"""Real `sam` commands, against the ministack emulator on loopback. Needs the environment of `make build`."""

import contextlib
import http.client
import json
import os
import platform
import signal
import socket
import subprocess
import time
from urllib.parse import urlencode, urlsplit

from samtranslator.yaml_helper import yaml_parse

from tests.aws import REGION, ROOT, STACK
from tests.calls import BROWSER, Answer

TOOLS = ROOT / ".venv-sam/bin"
_START_SECONDS = 60


def _environment(folder, port):
    """No real credentials, endpoint or Docker engine is within reach of it."""
    inherited = {name: value for name, value in os.environ.items() if not name.startswith(("AWS_", "PICKWELL_"))}
    return inherited | {
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{port}",
        "AWS_ACCESS_KEY_ID": "testing",
        "AWS_SECRET_ACCESS_KEY": "testing",
        "AWS_DEFAULT_REGION": REGION,
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        "DOCKER_HOST": f"unix://{folder}/no-docker",
        "SAM_CLI_TELEMETRY": "0",
        "SAM_CLI_POLL_DELAY": "0.5",
        "__SAM_CLI_APP_DIR": str(folder),
    }


def _listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def wait_for(condition, seconds, what):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, f"waited {seconds} s for {what}"
        time.sleep(0.2)
    return found


@contextlib.contextmanager
def emulator(folder):
    """Yields the environment that points AWS clients at it. Its log is `folder`/ministack.log."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    environ = _environment(folder, port)
    own = {"BIND_HOST": "127.0.0.1", "GATEWAY_PORT": str(port), "SFTP_ENABLED": "0", "IOT_MTLS_ENABLED": "0"}
    with (
        (folder / "ministack.log").open("w") as log,
        subprocess.Popen(
            [TOOLS / "ministack"],
            env=environ | own | {"TMPDIR": str(folder)},
            cwd=folder,
            stdout=log,
            stderr=log,
            start_new_session=True,
        ) as server,
    ):
        try:
            wait_for(lambda: _listens(port), _START_SECONDS, "ministack to listen")
            yield environ
        finally:
            os.killpg(server.pid, signal.SIGKILL)  # With the functions that it keeps warm.


def sam(environ, *arguments):
    done = subprocess.run([TOOLS / "sam", *arguments], env=environ, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-1000:]


def build(environ, folder, *resources):
    """For this machine's architecture, since the emulator runs functions as plain processes."""
    architecture = {"LAMBDA_ARCHITECTURE": platform.machine()}
    sam(environ | architecture, "build", *resources, "--parallel", "--build-dir", folder, "--config-env", "emulated")
    return folder


def _without_metric_math(file):
    """The emulator refuses such an alarm, so its copy watches one of the metrics. test_monitoring.py has the rest."""
    monitoring = yaml_parse(file.read_text())
    for resource in monitoring["Resources"].values():
        if queries := resource["Properties"].pop("Metrics", None):
            resource["Properties"] |= queries[-1]["MetricStat"]["Metric"] | {"Statistic": "Sum", "Period": 300}
    file.write_text(json.dumps(monitoring))


def deploy(environ, built):
    _without_metric_math(built / "Monitoring/template.yaml")
    options = ["--stack-name", STACK, "--capabilities", "CAPABILITY_IAM", "--resolve-s3", "--no-confirm-changeset"]
    sam(environ, "deploy", "--template-file", built / "template.yaml", *options, "--config-env", "emulated")


def request(url, method, path, body=None, *, query=None, headers=None):
    """The emulator tells APIs apart by their host names, which need not resolve."""
    api = urlsplit(url)
    data = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
    sent = {"Host": api.netloc, "content-type": "text/plain", **BROWSER, **(headers or {})}
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", api.port, timeout=60)) as connection:
        connection.request(method, f"{path}?{urlencode(query, doseq=True)}" if query else path, data, sent)
        reply = connection.getresponse()
        content = reply.read()
    is_json = reply.headers.get("Content-Type") == "application/json" and content
    cookies = reply.headers.get_all("Set-Cookie", [])
    return Answer(reply.status, json.loads(content) if is_json else content, reply.headers, cookies)
