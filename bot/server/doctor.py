"""Whether a server with these settings would work. It starts nothing, and leaves the stored data as it is."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping

from bot.core.commands.doctor.observation import Observation, Section, fault
from bot.core.dirs import can_write, is_temporary
from bot.core.errors import PrefluxError
from bot.core.message import Message, msg
from bot.github.client.api import TryAgainError
from bot.github.doctor import check_app
from bot.server.manifest import manifest
from bot.server.settings import CREDENTIAL_SETTINGS, CredentialStore, ServerSettings, read_server_settings


def check_server(environment: Mapping[str, str]) -> Section | None:
    """None if no App is set or stored. PORT and REDIS_URL may then be another program's, and are not judged."""
    defaults = read_server_settings({"PREFLUX_DATA_DIR": environment.get("PREFLUX_DATA_DIR", "")})
    is_set = any(environment.get(name, "").strip() for name in CREDENTIAL_SETTINGS)
    if not is_set and not os.access(CredentialStore(defaults).path, os.F_OK):
        return None
    return Section("App", tuple(_observations(environment)))


def _observations(environment: Mapping[str, str]) -> Iterator[Observation]:
    try:
        settings = read_server_settings(environment)
        store = CredentialStore(settings)
        if not (credentials := store.current()):
            raise PrefluxError(f"{store.path} is gone")
        origin = msg("the environment") if settings.credentials else msg("{}", str(store.path))
        yield Observation("ok", msg("the credentials come from {}", origin))
        yield _data(settings)
        needs = manifest(settings.api_url, settings.api_url)
        yield from check_app(settings.api_url, credentials, needs["default_permissions"], needs["default_events"])
    except PrefluxError as error:
        yield fault(error)
    except TryAgainError as error:
        yield Observation("mend", Message((str(error),)), msg("check {} and the network", "GITHUB_API_URL"))


def _data(settings: ServerSettings) -> Observation:
    where, remedy = str(settings.data_dir), msg("set {} to a directory that lasts", "PREFLUX_DATA_DIR")
    if not can_write(settings.data_dir):
        return Observation("mend", msg("{} cannot be written", where), remedy)
    if is_temporary(settings.data_dir):
        return Observation("note", msg("data is in {}, where it will not last", where), remedy)
    return Observation("ok", msg("data is in {}", where))
