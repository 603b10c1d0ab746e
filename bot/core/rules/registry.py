"""Every rule: each module here or one folder down that defines `RULE`. Its name is part of the stable interface."""

from __future__ import annotations

import inspect
from collections.abc import Iterator
from importlib import import_module
from pkgutil import iter_modules

import bot.core.rules
from bot.core.rules.builds import build_failed
from bot.core.rules.rule import Rule

_NO_FAMILIES = ("shared",)


def _candidates() -> Iterator[str]:
    """Helpers in deeper folders are left to be imported when a rule needs them."""
    for each in iter_modules(bot.core.rules.__path__):
        name = f"bot.core.rules.{each.name}"
        if not each.ispkg:
            yield name
        elif each.name not in _NO_FAMILIES:
            yield from (member.name for member in iter_modules(import_module(name).__path__, f"{name}."))


_MODULES = [module for module in map(import_module, _candidates()) if hasattr(module, "RULE")]

RULES: tuple[Rule, ...] = tuple(sorted((module.RULE for module in _MODULES), key=lambda rule: rule.name))
WHY = {rule.name: rule.why for rule in RULES}
DOCS: dict[str, str] = {module.RULE.name: inspect.cleandoc(module.__doc__ or "") for module in _MODULES}
OF_CHANGES = frozenset(rule.name for rule in RULES if rule.hooks <= {"change", "fleet_change"})
"""The names of the rules that judge a change, and not what it leaves."""
LAST_RESORT = build_failed.RULE
"""It speaks for a failure that no other rule explains, so that none goes unreported."""
