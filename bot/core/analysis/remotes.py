"""Decides whose word lets preflux fetch: the trusted tree's, and that of the fleet which it names."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache

from bot.core.analysis.context import Context
from bot.core.disk_cache import DiskCache
from bot.core.flux.artifact.fleet_repository import FleetRepository, fetch_fleet
from bot.core.flux.artifact.source_urls import source_urls
from bot.core.message import Message, msg
from bot.core.remote.remote import Remote
from bot.core.settings.read import settings_of


def remote_and_fleet(
    context: Context, store: DiskCache
) -> tuple[Remote, Callable[[], FleetRepository | Message | None]]:
    """The function fetches the fleet once, so base and head see one commit. It gives None if there is no fleet."""

    @cache
    def fleet() -> FleetRepository | Message | None:
        settings = settings_of(context.trusted).under(context.organisation)
        if not (setting := settings.fleet):
            return None
        access = context.access.for_the_public() if context.is_public else context.access
        # It needs a Remote of its own, since the other's hosts depend on what this one fetches.
        found = fetch_fleet(setting, settings.branches, Remote(access, store, lambda: [setting.url], context.on_outage))
        if isinstance(found, Message) and access.is_for_the_public and not access.is_offline:
            return msg("{}; for a public repository, only a public fleet is read", found)
        return found

    def urls() -> set[str]:
        theirs = source_urls(found.tree, store) if isinstance(found := fleet(), FleetRepository) else set()
        return source_urls(context.trusted, store) | theirs

    return Remote(context.access, store, urls, context.on_outage), fleet
