"""The pods that each Namespace's Pod Security level refuses, and why the cluster may admit them all the same."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import partial

from bot.core.flux.fleet import Cluster, Fleet
from bot.core.flux.helm.release import ChartObject
from bot.core.flux.objects import Object
from bot.core.kube.admission.pod_security import BASELINE, RESTRICTED, breaches
from bot.core.kube.admission.reason import Reason
from bot.core.kube.schemas.releases import KUBERNETES
from bot.core.memo import grouped, once_for_each
from bot.core.message import Message, listing, msg
from bot.core.model.admission import Admitted, admission_of
from bot.core.model.inventory import inventory_of
from bot.core.model.key import ObjectKey, namespace_key, target_of
from bot.core.model.mutations import doubt_of_mutation
from bot.core.model.pods import POD_TEMPLATES
from bot.core.model.violations import validator_of
from bot.core.rules.admission.support.refusals import Refusal, findings_for
from bot.core.rules.admission.support.security_context import lacking_context
from bot.core.rules.finding import Consequence, Finding, at_field
from bot.core.source.values import Field, Unknown, text_at, value_at

_ENFORCE = "pod-security.kubernetes.io/enforce"
_LEVEL: Field = ("metadata", "labels", _ENFORCE)
_VERSION: Field = ("metadata", "labels", f"{_ENFORCE}-version")
_FIRST_WITH_POD_SECURITY = 23
_OFTEN_EXEMPT = r"kube-(system|public|node-lease)|(cattle|calico|tigera|openshift)-.*|(cis|compliance)-operator-system"
"""By the admission configuration of Talos, RKE2, k3s, Rancher or OpenShift."""
_SANDBOXES = r"kata|gvisor|runsc|sysbox|firecracker|sandbox"
"""A cluster exempts a runtime class only if that isolates its pods in another way."""


def level_findings(cluster: Cluster, fleet: Fleet, base: Fleet | None) -> Iterator[Finding]:
    return findings_for(_refusals, cluster, fleet, base)


def lost_privileges(namespaces: list[Object], cluster: Cluster, fleet: Fleet) -> Iterator[Finding]:
    """`namespaces` had the level `privileged`, and now have none."""
    for key, namespace in {inventory_of(cluster).key(each): each for each in namespaces}.items():
        has_level = any(each.in_doubt or _level(each) for each in _manifests(key, cluster))
        pods = () if has_level or re.fullmatch(_OFTEN_EXEMPT, key.name) else _pods(key, cluster)
        if needy := [pod.source.title for pod in pods if _is_refused(pod, BASELINE, "latest", cluster)]:
            yield Finding(
                Consequence.NOT_READY,
                msg(
                    "{} loses the level {}, which the pods of {} need", namespace.title, "privileged", listing(needy, 3)
                ),
                at_field(namespace, _LEVEL, fleet),
                namespace.owner,
                namespace.id,
                outcome=msg("running pods stay, but no new pod will start"),
                help=msg("put the label {} back on {}", f"{_ENFORCE}: privileged", namespace.title),
                doubts=(msg("this matters only if the cluster enforces {} by default, as Talos does", BASELINE),),
            )


def _level(namespace: Object) -> object:
    return value_at(namespace.data, *_LEVEL)


def _manifests(key: ObjectKey, cluster: Cluster) -> list[Object]:
    return [each for each in inventory_of(cluster).copies(key) if each.is_applied]


def _pods(key: ObjectKey, cluster: Cluster) -> Iterator[Admitted]:
    return filter(None, map(admission_of(cluster).pod_of, _workloads(cluster).get(key, ())))


@once_for_each
def _workloads(cluster: Cluster) -> dict[ObjectKey, list[Object]]:
    """By their Namespace, in this cluster or in one to which a `kubeConfig` leads."""
    found = (each for kind in POD_TEMPLATES for each in inventory_of(cluster).of_kind(*kind))
    applied = (each for each in found if each.is_applied and not each.in_doubt)
    return grouped(applied, lambda each: namespace_key(each.namespace, target_of(each)))


def _refusals(cluster: Cluster) -> Iterator[Refusal]:
    for key in _workloads(cluster):
        manifests = _manifests(key, cluster)
        strict = (each for each in manifests if _level(each) not in (None, "privileged"))
        if namespace := max(strict, key=lambda each: _level(each) == RESTRICTED, default=None):
            yield from filter(None, (_refusal(pod, namespace, manifests, cluster) for pod in _pods(key, cluster)))


def _refusal(pod: Admitted, namespace: Object, manifests: list[Object], cluster: Cluster) -> Refusal | None:
    level = _level(namespace)
    version = next(filter(None, (value_at(each.data, *_VERSION) for each in manifests)), "latest")
    is_unknown = isinstance(level, Unknown) or isinstance(version, Unknown)
    if not (reasons := _reasons(pod, RESTRICTED if isinstance(level, Unknown) else level, version, cluster)):
        return None
    if is_unknown:
        unknown = Reason((), msg("its Pod Security level is not known"), "", is_unknown=True)
        return Refusal(pod, namespace, namespace.title, [unknown])
    rivals = (each for each in manifests if _overrides(each, namespace))
    is_contested = any(not _is_refused(pod, _level(each), version, cluster) for each in rivals)
    rivalry = msg("another manifest of {} allows the pod", namespace.title) if is_contested else None
    return Refusal(
        pod,
        namespace,
        msg("the Pod Security level {} of {}", text_at(level), namespace.title),
        reasons,
        f'violates PodSecurity "{level}:{version}": ',
        [*_doubts(pod, namespace, cluster), rivalry],
        msg("change the pod, or put it in a Namespace whose level allows it"),
        partial(lacking_context, pod, reasons, cluster),
    )


def _overrides(other: Object, namespace: Object) -> bool:
    """Two Kustomizations apply under one field manager, so each removes the labels that only the other has."""
    removes = not any(isinstance(each, ChartObject) for each in (other, namespace))
    is_rival = _level(other) or (removes and "ifnotpresent" not in other.switch("ssa"))
    return bool(is_rival) and _level(other) != _level(namespace)


def _is_refused(pod: Admitted, level: object, version: object, cluster: Cluster) -> bool:
    return not all(each.is_unknown for each in _reasons(pod, level, version, cluster))


def _reasons(pod: Admitted, level: object, version: object, cluster: Cluster) -> list[Reason]:
    """The API server knows no version later than its own."""
    releases = validator_of(cluster).apis(pod.source).releases
    oldest, newest = releases.oldest(KUBERNETES)[1], releases.latest(KUBERNETES)[1]
    if newest < _FIRST_WITH_POD_SECURITY:
        return []
    oldest = max(oldest, _FIRST_WITH_POD_SECURITY)
    if pinned := re.fullmatch(r"v1\.(\d{1,4})", text_at(version)):
        oldest, newest = min(oldest, int(pinned[1])), min(newest, int(pinned[1]))
    found = breaches(pod.data, text_at(level), newest)
    always = {it.field for it in (breaches(pod.data, text_at(level), oldest) if found and oldest < newest else found)}

    def doubt(reason: Reason) -> Message | None:
        if reason.field not in always:
            return msg("an older Kubernetes allows it, and {}", releases.kubernetes.remark)
        return _doubt_of_openshift(cluster) if reason.lacking is not None else None

    return [each._replace(setting=_LEVEL, doubt=doubt(each)) for each in found]


@once_for_each
def _doubt_of_openshift(cluster: Cluster) -> Message | None:
    found = next((each for each in inventory_of(cluster).objects if each.group.endswith(".openshift.io")), None)
    return msg("{} suggests OpenShift, which gives pods a {}", found.title, "securityContext") if found else None


def _doubts(pod: Admitted, namespace: Object, cluster: Cluster) -> Iterator[Message]:
    if not namespace.is_local:
        yield msg("the cluster to which the {} leads may mutate it first", "kubeConfig")
    if re.fullmatch(_OFTEN_EXEMPT, namespace.name):
        yield msg("many distributions exempt {} from Pod Security, whatever its labels", namespace.name)
    if re.search(_SANDBOXES, text_at(pod.data, "spec", "runtimeClassName")):
        yield msg("the cluster may exempt its runtime class from Pod Security")
    if doubt := doubt_of_mutation(admission_of(cluster).of(namespace), cluster, [(_ENFORCE,)]):
        yield msg("the Namespace may get another level: {}", doubt)
