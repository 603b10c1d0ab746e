"""A Flux Alert watches nothing with one of its `eventSources`, so nobody hears of those failures.

- Only a whole `name: '*'` is a wildcard. A `*` in a namespace, or in a part of a name, is compared as plain text.
- A source covers one namespace, by default the Alert's own. A misspelt namespace is reported. So is an Alert in Flux's
  own namespace that asks for Kustomizations or HelmReleases, if no Alert covers any object of that kind.
- A pattern of `inclusionList` or `exclusionList` that does not compile matches no event.

The facts come from notification-controller's source. `missing-reference` checks a source that names one object.

Bad:

    # apps/alert.yaml
    apiVersion: notification.toolkit.fluxcd.io/v1beta3
    kind: Alert
    metadata: {name: failures, namespace: flux-system}
    spec:
      providerRef: {name: chat}
      eventSources:
        - {kind: Kustomization, name: '*', namespace: '*'}  # <- warning, fixable

Good:

    @@ apps/alert.yaml
    -    - {kind: Kustomization, name: '*', namespace: '*'}
    +    - {kind: Kustomization, name: '*', namespace: 'flux-system'}
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator
from functools import cache, partial
from typing import NamedTuple

from bot.core.fixes.shared_edits import field_fix
from bot.core.flux.fleet import Cluster, Fleet
from bot.core.flux.objects import Object, Reference
from bot.core.go_regexp import go_regexp
from bot.core.kube.selectors import selects
from bot.core.memo import grouped
from bot.core.message import Message, listing, msg
from bot.core.model.flux_objects import FLUX_NOTIFICATIONS, is_flux_group, is_malformed_ref, is_suspended
from bot.core.model.inventory import inventory_of, is_applied_here
from bot.core.model.key import namespace_key
from bot.core.rules.finding import Consequence, Finding, at_field
from bot.core.rules.rule import Rule
from bot.core.source.values import Field, has, list_at, mapping_at, value_at
from bot.core.suggest import Speller

_MUST_BE_COVERED = ("Kustomization", "HelmRelease")
"""People list other kinds just in case, so it is no mistake if those match nothing."""


class _Source(NamedTuple):
    alert: Object
    field: Field
    named: Reference


def check(cluster: Cluster, fleet: Fleet) -> Iterator[Finding]:
    inventory = inventory_of(cluster)
    alerts = [
        each for each in inventory.of_kind(FLUX_NOTIFICATIONS, "Alert") if each.is_local and not is_suspended(each)
    ]
    yield from (finding for alert in alerts for finding in _broken_patterns(alert, fleet))
    sources = [
        _Source(alert, ("spec", "eventSources", position), Reference.read(entry, alert.namespace))
        for alert in alerts
        for position, entry in enumerate(list_at(alert.data, "spec", "eventSources"))
    ]
    for kind, of_kind in grouped(sources, lambda each: each.named.kind).items():
        if not any("*" in each.named.name + each.named.namespace for each in of_kind):
            continue
        objects = (each for each in inventory.by_kind.get(kind, ()) if is_flux_group(each.group) and each.is_local)
        by_namespace = grouped(objects, lambda each: each.namespace)
        is_covered = (
            kind not in _MUST_BE_COVERED
            or not by_namespace
            or any(_may_match(each, by_namespace, cluster) for each in of_kind)
        )
        speller = cache(partial(Speller, by_namespace))
        for source in of_kind:
            if found := _finding(source, by_namespace, speller, cluster, fleet, is_covered=is_covered):
                yield found


def _broken_patterns(alert: Object, fleet: Fleet) -> Iterator[Finding]:
    for key in ("inclusionList", "exclusionList"):
        for position, pattern in enumerate(list_at(alert.data, "spec", key)):
            if isinstance(pattern, str) and "${" not in pattern and not go_regexp(pattern) and is_applied_here(alert):
                yield Finding(
                    Consequence.MISTAKE,
                    msg("{} filters by {}, which is not a valid Go regular expression", alert.title, pattern),
                    at_field(alert, ("spec", key, position), fleet),
                    alert.owner,
                    alert.id,
                    f"{key} {pattern}",
                    outcome=msg("this pattern will match no event"),
                    help=msg("correct the pattern, or remove it"),
                    flux_says=f"failed to compile {key.removesuffix('List')} regex",
                )


def _may_match(source: _Source, by_namespace: dict[str, list[Object]], cluster: Cluster) -> bool:
    kind, namespace, _ = source.named
    if "*" in namespace:
        return False
    inventory, group = inventory_of(cluster), next(iter(by_namespace.values()))[0].group
    key, selector = inventory.key_for(group, kind, namespace, ""), mapping_at(source.alert.data, *source.field)
    labels = (value_at(each.data, "metadata", "labels") for each in by_namespace.get(namespace, ()))
    has_variable = any("$" in each for each in (namespace, *by_namespace))
    if has_variable or any(selects(selector, each) is not False for each in labels):
        return True
    has_implicit_objects = len(inventory.beside(key)) > len(by_namespace.get(namespace, ()))  # such as the root
    return has_implicit_objects or not namespace or bool(inventory.unseen.broken or inventory.why_it_may_be_unseen(key))


def _finding(
    source: _Source,
    by_namespace: dict[str, list[Object]],
    speller: Callable[[], Speller],
    cluster: Cluster,
    fleet: Fleet,
    *,
    is_covered: bool,
) -> Finding | None:
    """`by_namespace` has the objects of the source's kind. `is_covered` says that some Alert may match one of them."""
    alert, (kind, namespace, name) = source.alert, source.named
    key = "namespace"
    meant: Collection[str] = by_namespace
    note: Message
    if "*" in name and name != "*":
        key, meant, note = "name", [], msg("only a whole {} is a wildcard; use {} to choose some", "*", "matchLabels")
    elif "*" in namespace:
        note = msg("{} is not a wildcard in a namespace", "*")
    elif name != "*" or not namespace or "$" in namespace:
        return None
    elif not is_covered and namespace in by_namespace:
        key, meant, note = "matchLabels", [], msg("no {} in {} has these labels", Message((kind,)), namespace)
    elif not is_covered and alert.namespace == cluster.root.entry.namespace:
        # In a team's namespace, an Alert may be added before the objects that it is for.
        note = msg("it covers only the namespace {}, and no other Alert covers the rest", namespace)
    elif namespace == alert.namespace or namespace in by_namespace:
        return None
    else:
        meant, note = speller().mistyped_as(namespace), msg("nothing creates the namespace {}", namespace)
        if not meant or inventory_of(cluster).has(namespace_key(namespace)):
            return None
    if not is_applied_here(alert) or is_malformed_ref(alert, source.field):
        return None
    field = (*source.field, key)
    return Finding(
        Consequence.MISTAKE,
        msg("an event source of {} matches no {}", alert.title, kind),
        at_field(alert, field if has(alert.data, field) else (*source.field, "kind"), fleet),
        alert.owner,
        alert.id,
        str(source.named),
        outcome=msg("{} will send no notification for this entry", alert.title),
        flux_says="discarding event, no alerts found for the involved object",
        notes=(note,),
        help=msg("give one entry for each namespace: {}", listing(sorted(meant)))
        if meant
        else msg("correct its {}", key),
        fixes=partial(field_fix, alert, field, min(meant), fleet, names_key=True) if len(meant) == 1 else (),
        merge_key=kind,
    )


RULE = Rule(
    "unmatched-alert", msg("An Alert that matches nothing looks like a cluster with no failure."), cluster=check
)
