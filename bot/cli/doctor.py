"""`preflux doctor`."""

from __future__ import annotations

import os
from pathlib import Path

import click
from click.core import ParameterSource

from bot.cli.checkout import open_checkout, with_progress
from bot.cli.options import entry_option, offline_option, path_argument, show
from bot.core.commands.doctor.machine import check_programs
from bot.core.commands.doctor.observation import Section, fault
from bot.core.commands.doctor.repository import check_repository
from bot.core.errors import PrefluxError
from bot.core.source.directory import is_checkout
from bot.report.doctor import doctor_text


@click.command()
@path_argument
@entry_option
@offline_option
def doctor(path: Path, entries: tuple[str, ...], offline: bool) -> int:
    """Say what preflux finds at PATH and on this machine, and what would help it.

    Where the App's credentials are set or stored, it also asks GitHub about the App. It exits with 1 if something
    needs mending.
    """
    from bot.server.doctor import check_server  # PyGithub is slow to import

    programs, server = check_programs(), check_server(os.environ)
    is_named = click.get_current_context().get_parameter_source("path") is not ParameterSource.DEFAULT or entries
    is_expected = is_named or not server  # a server's working directory is seldom a Flux repository
    sections = [programs]
    if not programs.faults and (is_expected or is_checkout(path)):
        about_repository = _repository(path, entries, offline)
        has_clusters = len(about_repository) > 1
        sections += about_repository if is_expected or has_clusters else []
    sections += [server] if server else []
    show(doctor_text(sections))
    return int(any(section.faults for section in sections))


def _repository(path: Path, entries: tuple[str, ...], offline: bool) -> list[Section]:
    checkout = open_checkout(path, entries, offline)
    try:
        with with_progress(checkout.context) as context:
            return check_repository(checkout.tree, context)
    except PrefluxError as error:
        return [Section("Clusters", (fault(error),))]
