"""Arguments and options that several commands take."""

from typing import Annotated, Literal

import typer

Id = Annotated[str, typer.Argument(metavar="ID")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
PresetOption = Annotated[
    Literal["default", "paper"] | None, typer.Option(help="Overrides training.preset. paper is TAAR's method.")
]
