"""What the global options chose: a store, and a site in it."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import typer

if TYPE_CHECKING:
    from pickwell.live import LiveSite
    from pickwell.site import Site
    from pickwell.storage.ports import Store


@dataclass
class Session:
    home: Path
    stack: str | None
    site_name: str

    @cached_property
    def environ(self) -> dict[str, str]:
        """The variables that name this store to a handler or a job."""
        if self.stack:
            from pickwell.storage.aws import stack_variables

            return stack_variables(self.stack)
        return {"PICKWELL_HOME": str(self.home.absolute())}

    @cached_property
    def store(self) -> "Store":
        from pickwell.storage.opening import open_store

        return open_store(self.environ)

    def site(self, *, create: bool = False) -> "Site":
        """The default site always exists. Another is made only with `create`, so that a typo makes none."""
        from pickwell.site import DEFAULT_SITE, create_site, open_site

        opener = create_site if create or self.site_name == DEFAULT_SITE else open_site
        return opener(self.store, self.site_name)

    def live(self) -> "LiveSite":
        """The site as requests see it, read once."""
        from pickwell.live import LiveSite

        return LiveSite(self.site(), refresh_seconds=float("inf"))


def session(context: typer.Context) -> Session:
    chosen: Session = context.obj
    return chosen


def say(message: str) -> None:
    """Messages go to standard error; results alone go to standard output."""
    typer.echo(message, err=True)


def print_json(content: object) -> None:
    import orjson

    typer.echo(orjson.dumps(content, option=orjson.OPT_INDENT_2))
