"""Every rule: each module below this package that defines `RULE`. A rule's name is part of the stable interface."""

from __future__ import annotations

import inspect
from importlib import import_module
from pkgutil import walk_packages

import bot.core.rules
from bot.core.rules.builds import build_failed
from bot.core.rules.rule import Rule

_FOUND = (
    each for each in walk_packages(bot.core.rules.__path__, "bot.core.rules.") if ".indentation." not in each.name
)
"""The indentation search defines no rule, and is imported when it is needed."""
_MODULES = [module for each in _FOUND if hasattr(module := import_module(each.name), "RULE")]

_CHECKS = [getattr(module, name) for module in _MODULES for name in ("RULE", "COMPANION") if hasattr(module, name)]

RULES: tuple[Rule, ...] = tuple(sorted(_CHECKS, key=lambda rule: rule.name))
"""A module's `COMPANION` is a second check under the same name, for a fault that shows in two ways."""
DOCS: dict[str, str] = {module.RULE.name: inspect.cleandoc(module.__doc__ or "") for module in _MODULES}
LAST_RESORT = build_failed.RULE
"""It speaks for a failure that no other rule explains, so that none goes unreported."""
