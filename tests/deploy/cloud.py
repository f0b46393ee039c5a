"""The stack's functions, run in this process on moto, with every AWS call that they make written down."""

import contextlib
import importlib
import json
import os
from typing import Any, NamedTuple
from unittest.mock import patch

import boto3
from botocore.client import BaseClient
from botocore.exceptions import ClientError
from moto import mock_aws

from pickwell.storage.opening import open_store
from pickwell_functions import runtime
from tests.aws import STACK, make_stack, properties, resolved, template
from tests.calls import call

_MAKE_CALL = BaseClient._make_api_call


class AwsCall(NamedTuple):
    function: str
    service: str
    operation: str
    arguments: dict[str, Any]
    error: str | None


class Context(NamedTuple):
    seconds: float

    def get_remaining_time_in_millis(self):
        return self.seconds * 1000


class Cloud:
    """A function is named as in the template, less `Function`. Each keeps its own runtime, as a warm one does."""

    def __init__(self, outputs):
        self.outputs, self.store = outputs, open_store(outputs)
        self.variables = resolved(template()["Globals"]["Function"]["Environment"]["Variables"])
        self.variables["PICKWELL_REFRESH_SECONDS"] = "0"
        self.calls, self.queued, self.runtimes, self._running = [], [], {}, None

    def record(self, client, operation, arguments):
        service, error = client.meta.service_model.service_name, None
        try:
            if operation != "Invoke":
                return _MAKE_CALL(client, operation, arguments)
            # Without Docker, moto's Lambda runs nothing.
            assert arguments["InvocationType"] == "Event"
            self.queued.append((arguments["FunctionName"].removeprefix(f"{STACK}-").title(), arguments["Payload"]))
            return {"StatusCode": 202}
        except ClientError as failure:
            error = failure.response["Error"]["Code"]
            raise
        finally:
            if self._running:
                self.calls.append(AwsCall(self._running, service, operation, arguments, error))

    @contextlib.contextmanager
    def inside(self, function):
        definition, make_runtime = properties(f"{function}Function"), runtime.Runtime
        own = definition.get("Environment", {}).get("Variables", {})
        # The way in through `cold_start` would freeze this process's garbage.
        module = definition["Handler"].replace(".cold_start", "").removesuffix(".handler")

        def warm_runtime(environ, **options):
            if function not in self.runtimes:
                self.runtimes[function] = make_runtime(environ, **options)
            return self.runtimes[function]

        with (
            patch.dict(os.environ, self.variables | own | {"AWS_LAMBDA_FUNCTION_NAME": definition["FunctionName"]}),
            patch.object(runtime, "Runtime", warm_runtime),
            patch.object(self, "_running", function),
        ):
            runtime.current_runtime.cache_clear()
            try:
                yield importlib.import_module(module).handler
            finally:
                runtime.current_runtime.cache_clear()

    def invoke(self, function, event, seconds=900):
        with self.inside(function) as handler:
            return handler(event, Context(seconds))

    def request(self, function, method, path, body=None, **options):
        with self.inside(function) as handler:
            return call(handler, method, path, body, **options)

    def drain(self):
        """Runs the queued invocations, and returns the failures, which Lambda would send to its destination."""
        failures = []
        while self.queued:
            function, payload = self.queued.pop(0)
            try:
                self.invoke(function, json.loads(payload))
            except Exception as error:  # noqa: BLE001
                failures.append(error)
        return failures

    def fire(self, schedule):
        """What one of the template's schedules sets off."""
        for function in ("Rank", "Train"):
            if event := properties(f"{function}Function")["Events"].get(schedule):
                self.queued.append((function, event["Properties"]["Input"]))
        assert self.queued
        return self.drain()

    def make_admin_secret(self):
        token = "a-token-that-is-long-enough"
        boto3.client("secretsmanager").create_secret(Name=self.outputs["PICKWELL_ADMIN_SECRET"], SecretString=token)
        return token

    def make_batch_stack(self):
        """The queue and job definition of deploy/batch.yaml."""
        batch, file = boto3.client("batch"), "deploy/batch.yaml"
        role = boto3.client("iam").create_role(RoleName="batch", AssumeRolePolicyDocument="{}")["Role"]["Arn"]
        compute = batch.create_compute_environment(computeEnvironmentName="jobs", type="UNMANAGED", serviceRole=role)
        batch.create_job_queue(
            jobQueueName=properties("Queue", file)["JobQueueName"],
            state="ENABLED",
            priority=1,
            computeEnvironmentOrder=[{"order": 1, "computeEnvironment": compute["computeEnvironmentArn"]}],
        )
        batch.register_job_definition(
            jobDefinitionName=properties("Job", file)["JobDefinitionName"],
            type="container",
            containerProperties={"image": "pickwell", "vcpus": 1, "memory": 512},
        )


@contextlib.contextmanager
def mock_cloud():
    with mock_aws(config={"lambda": {"use_docker": False}, "batch": {"use_docker": False}}):
        boto3.setup_default_session()
        cloud = Cloud(make_stack())
        with patch.object(BaseClient, "_make_api_call", lambda *call: cloud.record(*call)):
            yield cloud
