"""`serve` and `status`."""

from typing import Annotated

import typer

from pickwell_cli.session import print_json, say, session

app = typer.Typer()


@app.command()
def serve(
    context: typer.Context,
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free port.")] = 8000,
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
) -> None:
    """Serve every route, and run the jobs on their schedules."""
    from pickwell_cli.gateway import server

    def announce(url: str) -> None:
        typer.echo(f"Serving on {url}")
        say(f"The control panel is at {url}/admin; `pickwell token` prints the token to sign in with.")

    session(context).site()
    server.serve(session(context).environ, host, port, announce)


@app.command()
def status(context: typer.Context) -> None:
    """Show the site's health.

    That is the catalogue's size, what is published, each job's last result, and recent fallbacks and drops.
    """
    from pickwell.status import site_status

    summaries = {"model": {"summary"}, "rankings": {"summary"}}
    print_json(site_status(session(context).live()).model_dump(mode="json", exclude=summaries))
