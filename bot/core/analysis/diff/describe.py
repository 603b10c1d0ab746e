"""Compares two fleets."""

from bot.core.analysis.diff.changes import Changes
from bot.core.flux.fleet import Fleet


def describe(head: Fleet, base: Fleet) -> Changes:
    return Changes()
