"""The `pickwell` command."""

import gc
import importlib
import os
import pkgutil
import sys
from pathlib import Path
from typing import Annotated

import typer

from pickwell.errors import PickwellError
from pickwell.storage.opening import DEFAULT_HOME
from pickwell_cli import commands
from pickwell_cli.session import Session, say

app = typer.Typer(
    help="Personal recommendations and self-sorting category pages.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"max_content_width": 120},
)
for _topic in pkgutil.iter_modules(commands.__path__):
    app.add_typer(importlib.import_module(f"{commands.__name__}.{_topic.name}").app)


@app.callback()
def choose_store(
    context: typer.Context,
    home: Annotated[
        Path, typer.Option(envvar="PICKWELL_HOME", metavar="DIR", help="The embedded store's folder.")
    ] = Path(DEFAULT_HOME),
    stack: Annotated[str | None, typer.Option(metavar="NAME", help="Work on a deployed stack instead.")] = None,
    site: Annotated[str, typer.Option(metavar="NAME", help="The site to work on.")] = "default",
) -> None:
    context.obj = Session(home, stack, site)


def main() -> None:
    # Idle BLAS threads spin. On these small matrices they gain nothing, and take whole cores from a server.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Catalogues and imports make millions of small objects and no cycles, so frequent collections only cost time.
    gc.set_threshold(50_000)
    try:
        app()
    except (PickwellError, OSError) as error:
        say(f"pickwell: {error}")
        sys.exit(1)
