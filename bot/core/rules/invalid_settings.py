"""`.preflux.yaml` has a mistake: bad YAML, an unknown setting or rule, a wrong value, or a path that is not there.

The faulty part is left out, and the rest still counts. This rule cannot be turned off. It also checks an organisation's
`.github/preflux.yaml`, in the repository that holds it.

Bad:

    # .preflux.yaml
    rules:
      depreciated-field: "off"  # <- error

Good:

    # .preflux.yaml
    rules:
      deprecated-field: "off"
"""

from __future__ import annotations

from collections.abc import Collection, Iterator
from functools import partial

from bot.core.flux.fleet import Fleet
from bot.core.message import Message, msg
from bot.core.rules.finding import Consequence, Finding
from bot.core.rules.rule import Rule
from bot.core.settings.model import FILE_NAME, HOUSE_RULE, LOCKABLE, HouseRules, Settings
from bot.core.settings.read import (
    ORGANISATION_FILES,
    SettingsProblem,
    links_among,
    perhaps_meant,
    policy_files_at,
    read_settings,
)
from bot.core.source.location import Location, roots_of
from bot.core.source.nodes import to_data
from bot.core.source.text import Span
from bot.core.source.tree import Tree, clamp, parent
from bot.core.source.values import Field, dotted, list_at, mapping_at
from bot.core.suggest import closest

_MISNAMED = ".preflux.yml"
_NO_EFFECT = msg("what is written here will have no effect")


def check(fleet: Fleet) -> Iterator[Finding]:
    tree = fleet.tree
    if _MISNAMED in tree.files and FILE_NAME not in tree.files:
        message, advice = msg("preflux does not read this file"), msg("rename it to {}", FILE_NAME)
        yield Finding(Consequence.MISTAKE, message, Span(_MISNAMED), outcome=_NO_EFFECT, help=advice)
    for file in filter(None, map(tree.files.get, (FILE_NAME, *ORGANISATION_FILES))):
        is_own, files_at = file.path == FILE_NAME, partial(policy_files_at, tree, parent(file.path))
        settings, complaints = read_settings(file, files_at, is_of_organisation=not is_own)
        if root := next(roots_of(file), None):
            complaints += unknown_names(root, None if is_own else settings.house.names)
            complaints += _dangling(root, tree) if is_own else ()
            for written, link in links_among(tree, parent(file.path), settings.policies):
                span = root.nearest(("policies", settings.policies.index(written))).span
                complaints.append(
                    SettingsProblem(span, (link,), msg("{} is a symbolic link, which preflux does not follow", link))
                )
        yield from (_finding(Consequence.FAILURE, each.message, each.span, each.field) for each in complaints)
        if root and is_own:
            yield from _misspelt_policies(root, settings.house, fleet.settings)


def _finding(consequence: Consequence, message: Message, span: Span, field: Field) -> Finding:
    advice = msg("correct the setting, or remove it")
    return Finding(consequence, message, span, field=dotted(field), outcome=_NO_EFFECT, help=advice)


def unknown_names(root: Location, policies: Collection[str] | None) -> Iterator[SettingsProblem]:
    """With no `policies`, any name of one will do."""
    from bot.core.rules.registry import DOCS  # the registry imports this module

    known = [*(name for name in DOCS if name != RULE.name), *(f"{HOUSE_RULE}/{name}" for name in policies or ())]
    for field, name in _names_of_rules(root):
        if name not in known and not (policies is None and name.startswith(f"{HOUSE_RULE}/")):
            message = msg("there is no rule {} to set{}", name, perhaps_meant(name, known))
            yield SettingsProblem(root.nearest(field).key_span, field, message)
    for position, name in enumerate(list_at(to_data(root.node), "locked") if policies is not None else ()):
        if isinstance(name, str) and name not in (*known, *LOCKABLE):
            message = msg("there is no rule or setting {} to lock{}", name, perhaps_meant(name, [*known, *LOCKABLE]))
            yield SettingsProblem(root.nearest(("locked", position)).span, (name,), message)


def _names_of_rules(root: Location) -> list[tuple[Field, str]]:
    data = to_data(root.node)
    scopes: list[Field] = [(), *((key, name) for key in ("clusters", "paths") for name in mapping_at(data, key))]
    return [((*scope, "rules", name), name) for scope in scopes for name in mapping_at(data, *scope, "rules")]


def _misspelt_policies(root: Location, own: HouseRules, in_force: Settings) -> Iterator[Finding]:
    """Only a warning, since it may be a policy of the organisation, which this run need not have."""
    for field, name in _names_of_rules(root):
        rule, _, policy = name.partition("/")
        if rule != HOUSE_RULE or not policy or any(policy in each.names for each in (own, *in_force.houses)):
            continue
        if near := closest(policy, sorted(own.names), 0.8):
            message = msg("there is no house rule {} here; did you mean {}?", policy, near)
            yield _finding(Consequence.MISTAKE, message, root.nearest(field).key_span, field)


def _dangling(root: Location, tree: Tree) -> Iterator[SettingsProblem]:
    data = to_data(root.node)
    places = [(entry, root.nearest(("entries", at)).span) for at, entry in enumerate(list_at(data, "entries"))]
    if not mapping_at(data, "fleet"):  # else they may be the fleet's
        names = (name for name in mapping_at(data, "clusters") if "*" not in name)
        places += [(name, root.nearest(("clusters", name)).key_span) for name in names]
    sources = mapping_at(data, "fleet", "sources")
    places += [(path, root.nearest(("fleet", "sources", url)).span) for url, path in sources.items()]
    for written, span in places:
        if isinstance(written, str) and not tree.is_directory(clamp(written)):
            yield SettingsProblem(span, (written,), msg("there is no directory {}", written))
    for name in (name for name in mapping_at(data, "paths") if "*" not in name):
        if not tree.is_directory(clamp(name)) and clamp(name) not in tree.files:
            span = root.nearest(("paths", name)).key_span
            yield SettingsProblem(span, (name,), msg("there is no file or directory {}", name))


RULE = Rule("invalid-settings", msg("A setting that is not understood would silently do nothing."), repository=check)
