"""An Ingress asks Traefik for a Middleware that the cluster will not have.

The annotation `router.middlewares` names each as `NAMESPACE-NAME@kubernetescrd`. If one is missing, Traefik drops the
whole route. It is an error if the change removes the Middleware. It is a warning if a Middleware has a similar name or
is in another namespace, or if the namespace is left out. What Traefik does is known from its source, not from a run.

Bad:

    # apps/middleware.yaml
    apiVersion: traefik.io/v1alpha1
    kind: Middleware
    metadata: {name: compress, namespace: default}
    spec: {compress: {}}

    # apps/ingress.yaml
    apiVersion: networking.k8s.io/v1
    kind: Ingress
    metadata:
      name: web
      namespace: default
      annotations:
        traefik.ingress.kubernetes.io/router.middlewares: compress@kubernetescrd  # <- warning, fixable
    spec:
      rules: [{host: example.com}]

Good:

    @@ apps/ingress.yaml
    -    traefik.ingress.kubernetes.io/router.middlewares: compress@kubernetescrd
    +    traefik.ingress.kubernetes.io/router.middlewares: default-compress@kubernetescrd
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import cache

from bot.core.flux.fleet import Cluster, Fleet
from bot.core.flux.objects import Object
from bot.core.kube.selectors import is_known
from bot.core.memo import grouped
from bot.core.message import Message, listing, msg
from bot.core.model.change import ClusterChange
from bot.core.model.inventory import Likelihood, inventory_of
from bot.core.model.key import LOCAL, ObjectKey
from bot.core.model.pruning import is_surely_pruned
from bot.core.model.routes import TRAEFIK
from bot.core.rules.finding import Finding
from bot.core.rules.rule import Rule
from bot.core.rules.traffic.support.findings import finding_at, write
from bot.core.rules.traffic.support.judged import judged
from bot.core.source.values import text_at
from bot.core.suggest import Speller

_KIND = "Middleware"
_FIELD = ("metadata", "annotations", "traefik.ingress.kubernetes.io/router.middlewares")
_PROVIDER = "@kubernetescrd"


def check(cluster: Cluster, fleet: Fleet) -> Iterator[Finding]:
    present = inventory_of(cluster).by_kind.get(_KIND, [])
    speller, by_name = cache(lambda: Speller(map(_full_name, present))), grouped(present, lambda each: each.name)
    for ingress, name in _missing(cluster, fleet) if present else ():
        namesakes = (each for key in _possible_keys(name) for each in by_name.get(key.name, ()))
        if near := speller().mistyped_as(name) or sorted(set(map(_full_name, by_name.get(name) or namesakes))):
            note = msg("Traefik knows {}", listing(each + _PROVIDER for each in near))
            yield _finding(ingress, name, near, note, fleet).doubted(msg("this is fine if it is made outside Git"))


def check_change(change: ClusterChange) -> Iterator[Finding]:
    removed = (each for each in change.only_in_base if each.kind == _KIND and is_surely_pruned(each, change))
    if not (gone := {_full_name(each): each for each in removed}):
        return
    added = [each for each in change.altered if each.kind == _KIND and not change.earlier(each)]
    for ingress, name in _missing(change.after.cluster, change.after.fleet):
        if (old := gone.get(name)) and not change.new_unseen_parts(change.before.key(old)):
            renamed = [_full_name(each) for each in added if each.data.get("spec") == old.data.get("spec")]
            note = msg("this change removes {} from {}", old.title, old.namespace)
            yield _finding(ingress, name, renamed, note, change.after.fleet).doubted(change.doubt)


def _missing(cluster: Cluster, fleet: Fleet) -> Iterator[tuple[Object, str]]:
    inventory, settings = inventory_of(cluster), fleet.settings.stated_for(cluster.name)
    present = set(map(_full_name, inventory.by_kind.get(_KIND, ())))

    @cache
    def may_exist(key: ObjectKey) -> bool:
        is_presumed = inventory.look_up(key, fleet.tree).likelihood >= Likelihood.PRESUMED
        return is_presumed or settings.is_external(_KIND, key.namespace, key.name)

    for ingress in judged(cluster, "networking.k8s.io", "Ingress"):
        names = (_normalized(each.removesuffix(_PROVIDER)) for each in _entries(ingress) if each.endswith(_PROVIDER))
        for name in dict.fromkeys(names):
            if is_known(name) and name not in present and not any(map(may_exist, _possible_keys(name))):
                yield ingress, name


def _entries(ingress: Object) -> list[str]:
    return [each.strip() for each in text_at(ingress.data, *_FIELD).split(",")]


def _possible_keys(name: str) -> Iterator[ObjectKey]:
    """Each way to split `NAMESPACE-NAME`. Any dash may end the namespace, which has at most 63 characters."""
    for dash in re.finditer("-", name[:64]):
        yield ObjectKey(LOCAL, TRAEFIK, _KIND, name[: dash.start()], name[dash.end() :])


def _full_name(middleware: Object) -> str:
    return _normalized(f"{middleware.namespace}-{middleware.name}")


def _normalized(name: str) -> str:
    """Traefik's versions differ in the separators that they write."""
    return re.sub(r"[-_.]+", "-", name)


def _finding(ingress: Object, name: str, meant: list[str], note: Message, fleet: Fleet) -> Finding:
    entry = rf"(?<![^\s,]){re.escape(name)}(?={_PROVIDER})"
    return finding_at(
        ingress,
        _FIELD,
        [],
        msg("{} uses the Middleware {}, which does not exist", ingress.title, name + _PROVIDER),
        fleet,
        field=name,
        outcome=msg("Traefik will not serve {}", ingress.title),
        notes=(note,),
        help=msg("name a Middleware that exists, as {}, or remove the entry", f"NAMESPACE-NAME{_PROVIDER}"),
        fixes=lambda: (
            write(ingress, _FIELD, re.sub(entry, lambda _: meant[0], text_at(ingress.data, *_FIELD)), fleet)
            if len(meant) == 1
            else ()
        ),
    )


RULE = Rule(
    "missing-middleware",
    msg("Traefik drops a route that names a Middleware which it lacks."),
    cluster=check,
    change=check_change,
    beyond_example=("error",),
)
