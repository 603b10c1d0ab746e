"""What a cluster's objects take of each ResourceQuota, alone and together."""

from __future__ import annotations

from collections.abc import Iterator
from fractions import Fraction
from typing import Any, NamedTuple

from bot.core.flux.fleet import Cluster, Fleet
from bot.core.flux.helm.release import ChartObject
from bot.core.flux.objects import Object
from bot.core.kube.admission.quotas import charge, is_in_scope, is_of_pods, unspecified
from bot.core.kube.admission.reason import Reason
from bot.core.kube.admission.resources import amount_of, shown
from bot.core.memo import grouped, once_for_each
from bot.core.message import Message, listing, msg
from bot.core.model.admission import Admitted
from bot.core.model.change import ClusterChange, cluster_changes
from bot.core.model.inventory import inventory_of, is_applied_here
from bot.core.model.pods import POD_TEMPLATES
from bot.core.model.pruning import is_paused
from bot.core.rules.admission.support.amounts import doubted_reasons
from bot.core.rules.admission.support.policy_findings import doubt_of_force
from bot.core.rules.admission.support.refusals import (
    Refusal,
    applied_in,
    doubt_of_reason,
    findings_for,
    not_checked,
    with_claims,
)
from bot.core.rules.finding import Consequence, Finding, at_field
from bot.core.source.values import Field, Unknown, has, holds_unknown, mapping_at, text_at, value_at

_REPLICAS: Field = ("spec", "replicas")
_LEAST_REPLICAS = {"HorizontalPodAutoscaler": ("minReplicas", 1), "ScaledObject": ("minReplicaCount", 0)}
_MOST_LIMITS = 100
"""Of one namespace's quotas, since the cost is their number times that of its objects."""


class _Charge(NamedTuple):
    admitted: Admitted
    field: Field
    amount: Fraction | None
    copies: int
    """How many such objects there are for certain."""

    @property
    def total(self) -> Fraction:
        return (self.amount or Fraction()) * self.copies


class _Limit(NamedTuple):
    """One resource of one quota, which what Git declares may exceed."""

    quota: Object
    name: str
    hard: Fraction
    charges: list[_Charge]

    @property
    def field(self) -> Field:
        return "spec", "hard", self.name

    def reason(self, each: _Charge) -> Reason:
        if each.amount is None:
            return Reason(each.field, msg("its amount of {} is not known", self.name), "", is_unknown=True)
        needs, hard = shown(each.amount, self.name), shown(self.hard, self.name)
        said = f"exceeded quota: {self.quota.name}, requested: {self.name}={needs}, limited: {self.name}={hard}"
        return Reason(
            each.field, msg("it needs {} of {}, and the quota is {}", needs, self.name, hard), said, self.field
        )


def quota_findings(cluster: Cluster, fleet: Fleet, base: Fleet | None) -> Iterator[Finding]:
    yield from findings_for(_refusals, cluster, fleet, base)
    for limit in _limits(cluster):
        # An object that is refused alone has its own finding, and takes nothing.
        fitting = [each for each in limit.charges if each.total and (each.amount or 0) <= limit.hard]
        if fitting and sum(each.total for each in fitting) > limit.hard:
            change = cluster_changes(fleet, base).get(cluster.name) if base else None
            yield _too_much(limit._replace(charges=fitting), cluster, fleet, change)
    for quotas in _quotas(cluster).values():
        if sum(len(_hard(each)) for each in quotas) > _MOST_LIMITS:
            message = msg("only {} limits of the quotas in {} were checked", _MOST_LIMITS, quotas[0].namespace)
            yield not_checked(quotas[0], message)
        for quota in (each for each in quotas if holds_unknown(each.data.get("spec"))):
            yield not_checked(quota, msg("{} was checked only in part, since some of it is not known", quota.title))


def _hard(quota: Object) -> dict[str, Any]:
    return mapping_at(quota.data, "spec", "hard")


@once_for_each
def _quotas(cluster: Cluster) -> dict[str, list[Object]]:
    return grouped(filter(is_applied_here, inventory_of(cluster).of_kind("", "ResourceQuota")), lambda it: it.namespace)


@once_for_each
def _requests(cluster: Cluster) -> dict[str, list[Admitted]]:
    """By namespace. Where its quotas count only pods, other objects are left out."""
    quotas, inventory = _quotas(cluster), inventory_of(cluster)
    wide = {name for name in quotas if not all(is_of_pods(key) for each in quotas[name] for key in _hard(each))}
    found = list(applied_in(cluster, quotas.keys() - wide, POD_TEMPLATES))
    found += [each for each in inventory.objects if each.namespace in wide and is_applied_here(each)] if wide else []
    once = {inventory.key(each): each for each in found}.values()
    return grouped((it for each in once for it in with_claims(each, cluster)), lambda each: each.namespace)


@once_for_each
def _limits(cluster: Cluster) -> list[_Limit]:
    found = []
    for namespace, quotas in _quotas(cluster).items():
        for quota, name in [(each, name) for each in quotas for name in _hard(each)][:_MOST_LIMITS]:
            taken = ((each, charge(each, name)) for each in _requests(cluster).get(namespace, ()))
            charges = [_Charge(it, by[0], amount_of(by[1]), _count(it, cluster)) for it, by in taken if by]
            hard, most = amount_of(_hard(quota)[name]), sum((it.amount or 0) * max(it.copies, 1) for it in charges)
            # Scopes need each pod's defaults, which take time.
            if hard is not None and (most > hard or any(each.amount is None for each in charges)):
                found.append(_Limit(quota, name, hard, [it for it in charges if _covers(quota, it.admitted, cluster)]))
    return found


def _covers(quota: Object, admitted: Admitted, cluster: Cluster) -> bool:
    return is_in_scope(admitted, quota.data, _default_priority_class(cluster)) is True


@once_for_each
def _default_priority_class(cluster: Cluster) -> str | None:
    classes = inventory_of(cluster).of_kind("scheduling.k8s.io", "PriorityClass")
    return next((each.name for each in classes if each.data.get("globalDefault")), None)


def _count(admitted: Admitted, cluster: Cluster) -> int:
    source = admitted.source
    if (isinstance(source, ChartObject) and source.is_hook) or any(map(is_paused, source.made_from())):
        return 0
    if source.kind == "Pod":
        return int(value_at(source.data, "spec", "restartPolicy") in (None, "Always"))
    if source.kind in ("Job", "CronJob", "DaemonSet") or not admitted.maker or admitted.kind == "ReplicaSet":
        return int(source.kind == "Deployment" or (not admitted.maker and source.kind != "Job"))
    if (replicas := value_at(source.data, *_REPLICAS)) != 0:  # which turns an autoscaler off
        replicas = _least_replicas(cluster).get((source.namespace, source.name), replicas)
    return 1 if replicas is None else max(replicas, 0) if type(replicas) is int else 0


@once_for_each
def _least_replicas(cluster: Cluster) -> dict[tuple[str, str], int | Unknown]:
    """By the namespace and name of each workload that has an autoscaler."""
    return {
        (each.namespace, text_at(each.data, "spec", "scaleTargetRef", "name")): spec.get(key, default)
        for kind, (key, default) in _LEAST_REPLICAS.items()
        for each in inventory_of(cluster).by_kind.get(kind, ())
        for spec in [mapping_at(each.data, "spec")]
    }


def _refusals(cluster: Cluster) -> Iterator[Refusal]:
    """At most one for each object."""
    found: dict[tuple[Admitted, Object], list[Reason]] = {}
    for namespace, quotas in _quotas(cluster).items():
        for quota in quotas[:_MOST_LIMITS]:
            for admitted in _requests(cluster).get(namespace, ()):
                if (reasons := list(unspecified(admitted, quota.data))) and _covers(quota, admitted, cluster):
                    found[admitted, quota] = reasons
    for limit in _limits(cluster):
        for each in (each for each in limit.charges if each.amount is None or each.amount > limit.hard):
            if each.admitted.source is not limit.quota:
                found.setdefault((each.admitted, limit.quota), []).append(limit.reason(each))
    refusals = (Refusal(it, by, by.title, doubted_reasons(why, it, cluster)) for (it, by), why in found.items())
    for group in grouped(refusals, lambda each: each.source).values():
        yield min(group, key=lambda each: all(it.doubt for it in each.known))


def _too_much(limit: _Limit, cluster: Cluster, fleet: Fleet, change: ClusterChange | None) -> Finding:
    quota, name = limit.quota, limit.name
    charges = sorted(limit.charges, key=lambda each: -each.total)
    doubts = [_doubt(limit, each, cluster) for each in charges]
    is_sure = sum(each.total for each, doubt in zip(charges, doubts, strict=True) if not doubt) > limit.hard
    total, hard = shown(sum((each.total for each in charges), Fraction()), name), shown(limit.hard, name)
    shares = listing(msg("{} for {}", shown(each.total, name), each.admitted.source.title) for each in charges)
    grown = next(filter(None, (_growth(each, name, change) for each in charges)), None) if change else None
    are_pods = charges[0].admitted.kind == "Pod"
    return Finding(
        Consequence.NOT_READY,
        msg("{} allows {} of {}, and its namespace needs at least {}", quota.title, hard, name, total),
        at_field(*(grown or (quota, limit.field)), fleet),
        quota.owner,
        quota.id,
        name,
        outcome=msg("some pods will never be made" if are_pods else "the objects that come last will be refused"),
        flux_says=f"exceeded quota: {quota.name}",
        notes=(msg("that is {}", shares),),
        help=msg("ask for less, or raise {} in {}", name, quota.title),
        merge_key=quota.id,
    ).doubted(
        doubt_of_force(quota),
        None if is_sure else next(filter(None, doubts)),
        None if are_pods or grown or not change else msg("the cluster keeps what it has, and refuses only more"),
    )


def _doubt(limit: _Limit, each: _Charge, cluster: Cluster) -> Message | None:
    (reason,) = doubted_reasons([limit.reason(each)], each.admitted, cluster)
    # No mutation takes a pod away.
    is_count = each.field == ("metadata", "name")
    return doubt_of_force(each.admitted.source) or (
        None if is_count else doubt_of_reason(each.admitted, reason, cluster)
    )


def _growth(now: _Charge, name: str, change: ClusterChange) -> tuple[Object, Field] | None:
    """The field by which the change has the object take more."""
    source, before = now.admitted.source, change.before.cluster
    field = now.admitted.field_in_source(now.field) if now.field != ("metadata", "name") else now.field
    if not (old := change.earlier(source)):
        return source, field
    was = [(each, by[1]) for each in with_claims(old, before) if (by := charge(each, name))]
    is_now = [(each, by[1]) for each in with_claims(source, change.after.cluster) if (by := charge(each, name))]
    if sum(amount_of(it) or 0 for _, it in is_now) > sum(amount_of(it) or 0 for _, it in was):
        return source, field
    is_scaled = was and now.copies > _count(was[0][0], before)
    return (source, _REPLICAS if has(source.data, _REPLICAS) else field) if is_scaled else None
