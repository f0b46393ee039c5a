"""Turns boto3's failures into Pickwell's."""

from collections.abc import Iterator
from contextlib import contextmanager

from boto3.exceptions import Boto3Error
from botocore.exceptions import BotoCoreError, ClientError

from pickwell.errors import UnavailableError


@contextmanager
def aws_failures(service: str) -> Iterator[None]:
    try:
        yield
    except (Boto3Error, BotoCoreError, ClientError) as error:
        raise UnavailableError(f"{service} failed: {error}") from error


def error_code(error: ClientError) -> str:
    return error.response.get("Error", {}).get("Code", "")
