"""Which store the environment names."""

from collections.abc import Mapping
from pathlib import Path

from pickwell.storage.ports import Store

DEFAULT_HOME = ".pickwell"


def open_store(environ: Mapping[str, str], *, visitor_waits: bool = False) -> Store:
    # Each adapter is imported only where it is used: boto3 alone would double a command's start-up.
    if "PICKWELL_BUCKET" in environ:
        from pickwell.storage.aws import open_stack

        return open_stack(environ, visitor_waits=visitor_waits)
    from pickwell.storage.embedded import open_home

    return open_home(Path(environ.get("PICKWELL_HOME", DEFAULT_HOME)))
