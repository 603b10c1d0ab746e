"""Whether something in the cluster may change an object before admission judges it."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator
from fnmatch import fnmatchcase
from functools import partial
from typing import Any, NamedTuple

from bot.core.flux.fleet import Cluster
from bot.core.flux.objects import Object
from bot.core.kube.admission.request import CREATE, GROUP, UPDATE, matches
from bot.core.memo import once_for_each
from bot.core.message import Message, msg
from bot.core.model.admission import Admitted, admission_of
from bot.core.model.inventory import inventory_of, is_applied_here
from bot.core.source.values import Field, leaves, list_at, mapping_at, text_at, value_at, values_at

_GATEKEEPER = ("Assign", "AssignImage", "AssignMetadata", "ModifySet")
_ON_THE_WAY = {"spec", "template", "jobTemplate", "metadata", "containers", "initContainers", "kind", "apiVersion"}
"""Nearly every mutation names these, so they do not tell what it changes."""
IMAGE_REWRITERS = r"image-?(swap|keeper|rewrit|mirror)|kuik|harbor-container-webhook|registry-(rewrit|mutat)|zarf"
"""In the names of the charts and webhooks that point images to a mirror."""
_PODS = {"kinds": ["Pod"]}
_AMOUNTS = "resources requests limits cpu memory ephemeral-storage"
_NOT_LITERAL = r"\{\{|\$patch|\b(op|None|null|variables|object)\b"
"""Without these a mutation only sets the keys that it spells out, and so leaves alone all that is beside them."""


class _Injector(NamedTuple):
    """A webhook that adds containers, variables or volumes to a pod, and leaves alone what the pod has."""

    chart: str = ""
    webhook: str = ""
    """A part of the name of its MutatingWebhookConfiguration."""
    marker: str = ""
    """A part of the label or annotation by which a pod, or its Namespace, asks for it."""


_INJECTORS = (
    _Injector("dapr", "sidecar-injector", "dapr.io/"),
    _Injector("istiod", "istio-revision-tag", "istio"),
    _Injector("kuma", marker="kuma.io/"),
    _Injector("linkerd-control-plane", "proxy-injector", "linkerd.io/"),
    _Injector("openbao", "openbao-agent-injector", "agent-inject"),
    _Injector("opentelemetry-operator", "opentelemetry-operator", "opentelemetry.io/"),
    _Injector("vault", "vault-agent-injector", "agent-inject"),
    _Injector("vault-secrets-webhook", marker="vault.security.banzaicloud.io/"),
    _Injector(webhook="aws-load-balancer"),
    _Injector(webhook="azure-wi-webhook"),
    _Injector(webhook="pod-identity-webhook"),
    _Injector(marker="/inject"),
    _Injector(marker="sidecar-injection"),
)


class _Mutation(NamedTuple):
    holder: Object
    may_match: Callable[[Admitted], bool]
    text: str | None = None
    """What it writes. None for a webhook, which may write anything."""
    is_literal: bool = False
    is_injector: bool = False
    covers_workloads: bool = False
    """Kyverno applies a rule for pods to their workloads too."""


def doubt_of_mutation(
    admitted: Admitted, cluster: Cluster, fields: Iterable[Field] = (), *, sidecars_may_cure: bool = True
) -> Message | None:
    """Why a refusal may not come about. `fields` are those that it rests on; with none, any change may cure it."""
    paths = [tuple(step for step in field if isinstance(step, str) and "*" not in step) for field in fields]
    keys = {step for path in paths for step in path} - _ON_THE_WAY
    last_keys = set(_last_keys(paths)) - _ON_THE_WAY or keys
    chain = admission_of(cluster).chain(admitted.source)
    for each in _mutations(cluster):
        wanted = last_keys if each.is_literal else keys
        may_write = each.text is None or not wanted or any(key in each.text for key in wanted)
        reached = chain if each.covers_workloads else chain[: chain.index(admitted) + 1]
        if may_write and (sidecars_may_cure or not each.is_injector) and any(map(each.may_match, reached)):
            return msg("{} may change it first", each.holder.title)
    if "resources" in keys and admitted.kind == "Pod" and (scaler := _resizer(admitted.source, cluster)):
        return msg("{} may give it other amounts", scaler.title)
    return None


def _last_keys(paths: list[tuple[str, ...]]) -> Iterator[str]:
    """Not of a field that was read only to get to a later one."""
    passed: set[tuple[str, ...]] = {()}
    for path in reversed(paths):
        if path not in passed:
            yield path[-1]
        passed.update(path[:length] for length in range(len(path)))


def doubt_of_defaults(admitted: Admitted, cluster: Cluster, fields: Iterable[Field]) -> Message | None:
    """A refusal that rests on an absent field is not certain if the kind's defaults are not known."""
    schema = admission_of(cluster).schema(admitted)
    if schema and not (schema.doubt or schema.release_doubt):
        return None
    is_absent = any(field[:1] != ("metadata",) and value_at(admitted.data, *field) is None for field in fields)
    return msg("preflux could not see the cluster's CRD, which may have a default for the field") if is_absent else None


@once_for_each
def _mutations(cluster: Cluster) -> list[_Mutation]:
    inventory = inventory_of(cluster)
    kinds = (
        *("MutatingWebhookConfiguration", "MutatingAdmissionPolicy", "MutatingPolicy", "NamespacedMutatingPolicy"),
        *("ClusterPolicy", "Policy", *_GATEKEEPER),
    )
    holders = (each for kind in kinds for each in inventory.by_kind.get(kind, ()) if each.is_local)
    return [*(mutation for each in holders for mutation in _mutations_of(each)), *_of_unseen_charts(cluster)]


def _of_unseen_charts(cluster: Cluster) -> Iterator[_Mutation]:
    """Most charts change no object, so one that was not rendered counts only if it is known to."""
    for release in (each for each in cluster.releases if each.objects is None and each.is_for_this_cluster):
        chart = release.chart.rpartition("/")[2]
        if injector := next((each for each in _INJECTORS if each.chart and each.chart == chart), None):
            yield _Mutation(release.declaration, partial(_asks_for, injector.marker), is_injector=True)
        elif re.search(IMAGE_REWRITERS, chart):
            yield _Mutation(release.declaration, partial(_by_kinds, _PODS, ""), "image imagePullPolicy")


def _mutations_of(holder: Object) -> Iterator[_Mutation]:
    spec = holder.data.get("spec")
    only_in = holder.namespace if holder.kind in ("Policy", "NamespacedMutatingPolicy") else ""
    if holder.kind == "MutatingWebhookConfiguration":
        is_injector = any(each.webhook and each.webhook in holder.name for each in _INJECTORS)
        for webhook in (each for each in list_at(holder.data, "webhooks") if value_at(each, "rules")):
            yield _Mutation(holder, partial(_by_rules, webhook, ""), is_injector=is_injector)
    elif holder.group in (GROUP, "policies.kyverno.io"):
        text = _text_of([value_at(spec, "mutations"), list_at(spec, "variables")])
        yield _written(holder, partial(_by_rules, value_at(spec, "matchConstraints"), only_in), text)
    elif holder.group == "kyverno.io":
        for rule in (each for each in list_at(spec, "rules") if value_at(each, "mutate")):
            yield _written(holder, partial(_by_kinds, rule.get("match"), only_in), _text_of(rule["mutate"]))
        if any(kind == "LimitRange" for _, kind in values_at(spec, "rules[].generate.kind")):
            yield _Mutation(holder, partial(_by_kinds, _PODS, only_in), _AMOUNTS)
        if values_at(spec, "rules[].verifyImages"):  # which adds the digest
            yield _Mutation(holder, lambda _: True, "image")
    elif holder.group == "mutations.gatekeeper.sh":
        yield _Mutation(
            holder, partial(_by_kinds, value_at(spec, "applyTo") or value_at(spec, "match"), ""), _text_of(spec)
        )


def _written(holder: Object, may_match: Callable[[Admitted], bool], text: str) -> _Mutation:
    is_literal = not re.search(_NOT_LITERAL, text)
    return _Mutation(holder, may_match, text, is_literal, covers_workloads=holder.group.endswith("kyverno.io"))


def may_ask_for_sidecar(pod: Admitted) -> bool:
    metadata = str([value_at(each, "metadata") for each in (pod.data, pod.namespace_object)])
    return any(each.marker and each.marker in metadata for each in _INJECTORS)


def _asks_for(marker: str, admitted: Admitted) -> bool:
    holders = (admitted.data, admitted.namespace_object) if admitted.kind == "Pod" else ()
    marks = (mapping_at(each, "metadata", key) for each in holders for key in ("labels", "annotations"))
    return any(marker in str(key) for each in marks for key in each)


def _resizer(workload: Object, cluster: Cluster) -> Object | None:
    resizers = _resizers(cluster)
    return resizers.get((workload.namespace, workload.name)) or resizers.get((workload.namespace, ""))


@once_for_each
def _resizers(cluster: Cluster) -> dict[tuple[str, str], Object]:
    """By the namespace and name of their workloads. A name that is not known is empty."""
    found = filter(is_applied_here, inventory_of(cluster).of_kind("autoscaling.k8s.io", "VerticalPodAutoscaler"))
    active = (it for it in found if value_at(it.data, "spec", "updatePolicy", "updateMode") not in ("Off", False))
    return {(each.namespace, text_at(each.data, "spec", "targetRef", "name")): each for each in active}


def _by_rules(resources: Any, only_in: str, admitted: Admitted) -> bool:
    may_match = any(matches(resources, admitted, each) is not False for each in (CREATE, UPDATE))
    return may_match and only_in in ("", admitted.namespace)


def _by_kinds(match: Any, only_in: str, admitted: Admitted) -> bool:
    """A kind may have its group and version before it, and wildcards."""
    kinds = [text_at(value).rpartition("/")[2] or "*" for field, value in leaves(match) if "kinds" in field]
    return only_in in ("", admitted.namespace) and any(fnmatchcase(admitted.kind, each) for each in kinds or ["*"])


def _text_of(written: Any) -> str:
    """A JSON patch writes a slash in a key as `~1`."""
    return str(written).replace("~1", "/")
