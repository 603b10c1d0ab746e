"""`preflux serve` and `preflux worker`."""

from __future__ import annotations

import click


@click.command()
def serve() -> int:
    """Run the GitHub App. With no credentials yet, serve the page that registers it."""
    from bot.server.startup import serve as run_server

    run_server()
    return 0


@click.command()
def worker() -> int:
    """Do the jobs of a server on another machine. It needs REDIS_URL and the App's credentials."""
    from bot.server.startup import work

    work()
    return 0
