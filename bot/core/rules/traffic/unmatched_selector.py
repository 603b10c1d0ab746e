"""The selector of a Service, a disruption budget or a monitor matches nothing.

Pods may also come from an operator or from outside Git, so it is reported only with evidence:

- It matched in the base, and the change takes the last match away. That is an error if a Service's selector is
  unchanged and its workload now has other labels. Every other case is a warning.
- A workload, or a Service, of the same name or in the same directory has other labels; or a label is nearly the same.
- What a monitor selects is in another namespace than the one it searches.
- The namespace is made in Git, and holds only plain manifests.

A label that no manifest has may be one that a controller adds, such as `statefulset.kubernetes.io/pod-name`. It counts
only if it is a usual one, such as `app`, or a typo. The monitors are the ServiceMonitor and the PodMonitor, and their
VictoriaMetrics equivalents; what they select is taken from their documentation.

Bad:

    # apps/web.yaml
    apiVersion: v1
    kind: Pod
    metadata: {name: web, namespace: default, labels: {app: web}}
    spec:
      containers: [{name: web, image: "example.com/web:1"}]

    # apps/service.yaml
    apiVersion: v1
    kind: Service
    metadata: {name: web, namespace: default}
    spec:
      selector: {app: website}  # <- warning, fixable
      ports: [{port: 80}]

Good:

    @@ apps/service.yaml
    -  selector: {app: website}
    +  selector: {app: web}
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache
from typing import Any, LiteralString, NamedTuple

from msgspec.structs import replace

from bot.core.fixes.fields.editor import FieldEditor
from bot.core.fixes.fix import Fix
from bot.core.flux.fleet import Cluster, Fleet
from bot.core.flux.objects import MadeObject, Object
from bot.core.kube.selectors import is_known, selects
from bot.core.kube.violation import Rekey
from bot.core.memo import grouped, once_for_each
from bot.core.message import Message, listing, msg
from bot.core.model.change import ClusterChange
from bot.core.model.inventory import inventory_of
from bot.core.model.makers import ANY
from bot.core.model.pods import POD_TEMPLATES, LabelIndex, labels_of, pods_of, services_of
from bot.core.model.pruning import is_surely_pruned
from bot.core.rules.finding import Finding
from bot.core.rules.rule import Rule
from bot.core.rules.traffic.support.findings import finding_at, write
from bot.core.rules.traffic.support.judged import has_invalid_ports_or_labels, is_exact, is_internal_to_chart, judged
from bot.core.rules.traffic.support.monitors import monitors
from bot.core.rules.traffic.support.namespaces import namespaces_of
from bot.core.source.tree import parent
from bot.core.source.values import Data, Field, mapping_at, text_at, value_at
from bot.core.suggest import Speller, is_typo

_USUAL_KEYS = ("app", "k8s-app", "name", "component", "release")
_USUAL_PREFIX = "app.kubernetes.io/"
_SELECTOR_KIND_SUFFIXES = ("Service", "Budget", "Monitor", "Scrape")
"""The endings of the kinds whose selector is checked."""
_MOST_CANDIDATES = 10
_MADE_ELSEWHERE = msg("this is fine if a match is made outside Git")


class _Selector(NamedTuple):
    user: Object
    data: Any
    """With `matchLabels` and `matchExpressions`."""
    label_index: LabelIndex
    namespaces: list[str]
    noun: LiteralString
    outcome: LiteralString

    @property
    def pairs(self) -> Data:
        return mapping_at(self.data, "matchLabels")

    def field(self, *key: str) -> Field:
        return ("spec", "selector", *(("matchLabels",) if key and self.user.kind != "Service" else ()), *key)

    def matches_nothing(self) -> bool:
        found, is_open = self.label_index.select(self.data, self.namespaces)
        return not found and not is_open

    def unmet_by(self, candidate: Object) -> list[str]:
        labels = labels_of(candidate)
        return [key for key, value in self.pairs.items() if selects({"matchLabels": {key: value}}, labels) is False]

    def finding(self, meant: Object | None, fleet: Fleet, *notes: Message) -> Finding:
        """`meant` is the object that the selector should probably match."""
        user, unmet = self.user, self.unmet_by(meant) if meant else []
        if meant and unmet:
            labels = [f"{key}: {value}" for key, value in mapping_at(labels_of(meant)).items() if is_known(value)]
            labels.sort(key=lambda each: each.partition(":")[0] not in unmet)
            owner = meant.title if meant.kind in ("Service", "Pod") else msg("each pod of {}", meant.title)
            notes = (
                *notes,
                msg("{} has the labels {}", owner, listing(labels)) if labels else msg("{} has no labels", owner),
            )
        return finding_at(
            user,
            self.field(*(unmet or list(self.pairs))[:1]),
            [meant] if meant else [],
            msg("the selector of {} matches no {}", user.title, msg(self.noun)),
            fleet,
            field="selector",
            outcome=msg(self.outcome, user.title),
            notes=notes,
            help=msg("make the selector and the labels of the {}s agree, or remove {}", msg(self.noun), user.title),
            fixes=lambda: self._fixes(meant, unmet[0], fleet) if meant and len(unmet) == 1 else (),
        )

    def _fixes(self, meant: Object, key: str, fleet: Fleet) -> tuple[Fix, ...]:
        labels = mapping_at(labels_of(meant))
        if value := text_at(labels, key):
            return write(self.user, self.field(key), value, fleet)
        others = [each for each in labels if each not in self.pairs and labels[each] == self.pairs[key]]
        others = [each for each in others if is_typo(key, each)] or others
        editor = FieldEditor(self.user, fleet.cluster_of(self.user.owner), fleet)
        return editor.joint_fix([Rekey(self.field(key), others[0])]) if len(others) == 1 else ()


def check(cluster: Cluster, fleet: Fleet) -> Iterator[Finding]:
    for selector in _unmatched(cluster):
        if finding := _with_evidence(selector, cluster, fleet):
            yield finding.doubted(_MADE_ELSEWHERE)


def check_change(change: ClusterChange) -> Iterator[Finding]:
    kinds = {
        (each.group, each.kind) for it in change.objects if _may_break_a_match(*it.versions) for each in it.versions
    }
    if kinds.isdisjoint(POD_TEMPLATES) and not any(kind.endswith(_SELECTOR_KIND_SUFFIXES) for _, kind in kinds):
        return
    cluster, fleet = change.after.cluster, change.after.fleet
    unmatched = list(_unmatched(cluster))
    before = {each.user: each for each in _selectors(change.before.cluster)} if unmatched else {}
    added = grouped((it.new for it in change.objects if it.new and not it.old), lambda it: (it.kind, it.namespace))
    has_new_maker = cache(lambda *namespaces: _has_new_maker(change, namespaces))
    for selector in unmatched:
        old_user = change.earlier(selector.user)
        if not old_user or not (old := before.get(old_user)):
            continue
        matched = old.label_index.select(old.data, old.namespaces).found
        if not matched or not all(change.later(each) or is_surely_pruned(each, change) for each in matched):
            continue
        if any(change.new_unseen_parts(change.before.key(each)) for each in matched):
            continue
        meant = next(filter(None, map(change.later, matched)), None)
        is_edited, is_hidden = old.data != selector.data, _may_be_hidden(selector, cluster)
        # The pods may now come from a new chart or operator, and a new selector may be meant for those.
        if is_hidden and (is_edited or has_new_maker(*selector.namespaces)):
            continue
        if is_internal_to_chart(selector.user, selector.field(*list(selector.pairs)[:1]), [meant] if meant else []):
            continue
        note = msg("it matched {} before this change", listing(each.title for each in matched))
        is_certain = selector.user.kind == "Service" and meant and is_exact(meant) and not is_edited and not is_hidden
        doubt = None if is_certain else _MADE_ELSEWHERE
        renamed = added.get((matched[0].kind, matched[0].namespace), [])
        yield selector.finding(meant or (renamed[0] if len(renamed) == 1 else None), fleet, note).doubted(
            doubt, change.doubt
        )


def _may_break_a_match(old: Object, new: Object | None = None) -> bool:
    """Whether the object is added or removed, or has another selector or other labels. Most edits change neither."""
    fields = ("selector", "namespaceSelector")
    is_same = new and all(value_at(old.data, "spec", it) == value_at(new.data, "spec", it) for it in fields)
    return not (new and is_same and labels_of(old) == labels_of(new))


def _has_new_maker(change: ClusterChange, namespaces: tuple[str, ...]) -> bool:
    """Whether the change adds or edits a release or a custom resource that may run unseen pods in these namespaces."""
    makers = (each for each in change.altered if each.group.count(".") and not each.group.endswith("k8s.io"))
    return any(each.namespace in namespaces or each.kind == "HelmRelease" for each in makers)


def _unmatched(cluster: Cluster) -> Iterator[_Selector]:
    @cache
    def has_invalid_object(index: LabelIndex, namespace: str) -> bool:
        return any(has_invalid_ports_or_labels(each, cluster) for each in index.in_namespace(namespace))

    # Flagger runs a copy of a workload, and gives its label the ending `-primary`.
    with_canaries = {each.namespace for each in inventory_of(cluster).of_kind("flagger.app", "Canary")}
    for each in filter(_Selector.matches_nothing, _selectors(cluster)):
        is_for_flagger = not with_canaries.isdisjoint(each.namespaces) and "-primary" in str(each.data)
        if not is_for_flagger and not any(has_invalid_object(each.label_index, it) for it in each.namespaces):
            yield each


def _selectors(cluster: Cluster) -> Iterator[_Selector]:
    pods = pods_of(cluster)
    for each in judged(cluster, "", "Service"):
        if (pairs := mapping_at(each.data, "spec", "selector")) and not value_at(each.data, "spec", "externalName"):
            yield _Selector(each, {"matchLabels": pairs}, pods, [each.namespace], "pod", "requests to {} will fail")
    for each in judged(cluster, "policy", "PodDisruptionBudget"):
        if selector := mapping_at(each.data, "spec", "selector"):
            yield _Selector(each, selector, pods, [each.namespace], "pod", "{} will protect nothing")
    for each, of_pods, selector, namespaces in monitors(cluster):
        index = pods if of_pods else services_of(cluster)
        yield _Selector(each, selector, index, namespaces, "pod" if of_pods else "Service", "{} will scrape nothing")


def _with_evidence(selector: _Selector, cluster: Cluster, fleet: Fleet) -> Finding | None:
    user, is_hidden = selector.user, cache(lambda: _may_be_hidden(selector, cluster))
    for each, signs in _candidates(selector):
        unmet = selector.unmet_by(each)
        if not unmet or not all(_is_written_in_manifests(key, each) for key in unmet):
            continue
        # Where a chart or an operator may run unseen pods, a single sign may be a coincidence.
        is_evident = len(signs) > 1 or "typo" in signs or not is_hidden()
        if not is_evident or is_internal_to_chart(user, selector.field(unmet[0]), [each]):
            continue
        wanted, held = text_at(selector.pairs, unmet[0]), text_at(labels_of(each), unmet[0])
        if signs != {"place"} or wanted in held or held in wanted:
            return selector.finding(each, fleet)
        # A workload in the same directory with a very different label may be the app's database, so offer no fix.
        if all(part.is_chart for part in inventory_of(cluster).unseen.that_may_hold(inventory_of(cluster).key(each))):
            return replace(selector.finding(each, fleet), fixes=())
    note = _evidence_of_absence(selector, cluster)
    # This test comes last, since it may render the chart again.
    if not note or is_internal_to_chart(user, selector.field(*list(selector.pairs)[:1]), []):
        return None
    return selector.finding(None, fleet, note)


def _evidence_of_absence(selector: _Selector, cluster: Cluster) -> Message | None:
    user = selector.user
    is_monitor = user.kind.endswith(("Monitor", "Scrape"))
    elsewhere = selector.label_index.select(selector.data, [ANY]).found if is_monitor else []
    is_twin = any(each.owner is user.owner and each.name == user.name for each in elsewhere)
    if elsewhere and (is_twin or not _may_be_hidden(selector, cluster)):
        places = listing(sorted({each.namespace for each in elsewhere}))
        return msg("there is a match in {}, which {} does not list", places, "namespaceSelector.matchNames")
    is_plain = all(map(_is_usual, selector.pairs)) and not value_at(selector.data, "matchExpressions")
    if is_plain and all(map(namespaces_of(cluster).shows_all_objects, selector.namespaces)):
        return msg("nothing that Git puts in {} has these labels", listing(selector.namespaces))
    return None


def _may_be_hidden(selector: _Selector, cluster: Cluster) -> bool:
    return any(map(namespaces_of(cluster).likely_hides_objects, selector.namespaces))


def _candidates(selector: _Selector) -> list[tuple[Object, set[str]]]:
    """The objects that the selector may be meant for, the likeliest first.

    Each comes with the signs that point to it: the same `name`, the same `place`, or a `typo` in a label.
    """
    user, index, signs = selector.user, selector.label_index, dict[Object, set[str]]()
    for namespace in filter(index.in_namespace, selector.namespaces):
        if namespace not in (known := _neighbours(index)):
            known[namespace] = _Neighbours(index.in_namespace(namespace))
        near, mistyped = known[namespace], list[Object]()
        for key, value in (pair for pair in selector.pairs.items() if is_known(pair[1])):
            pairs = [(key, each) for each in near.words.mistyped_as(value)]
            pairs += [(each, value) for each in near.words.mistyped_as(key)]
            labelled = (each for pair in pairs for each in index.with_label(namespace, *pair)[:_MOST_CANDIDATES])
            mistyped += (each for each in labelled if selector.unmet_by(each) == [key])
        beside = near.by_origin.get(_origin(user), [])
        found = {"name": near.by_name.get(user.name, []), "place": beside if len(beside) == 1 else [], "typo": mistyped}
        for sign, objects in found.items():
            for each in filter(is_exact, objects):
                signs.setdefault(each, set()).add(sign)
    return sorted(signs.items(), key=lambda pair: -len(pair[1]))


class _Neighbours:
    """The Services or the workloads of one namespace. Hardly any selector is meant for a Job."""

    def __init__(self, objects: list[Object]) -> None:
        objects = list({each.id: each for each in objects if "Job" not in each.kind}.values())
        self.by_name, self.by_origin = grouped(objects, lambda each: each.name), grouped(objects, _origin)
        pairs = (pair for each in objects for pair in mapping_at(labels_of(each)).items())
        self.words = Speller({word for pair in pairs for word in pair if is_known(word)})


@once_for_each
def _neighbours(_: LabelIndex) -> dict[str, _Neighbours]:
    return {}


def _origin(rendered: Object) -> object:
    """The object's directory, or the release or ResourceSet that makes it."""
    return rendered.maker if isinstance(rendered, MadeObject) else (rendered.owner, parent(rendered.printed.origin))


def _is_written_in_manifests(key: str, candidate: Object) -> bool:
    """False for a label that a controller may add to a running pod, such as the role of a replica."""
    labels = mapping_at(labels_of(candidate))
    return candidate.kind == "Service" or key in labels or _is_usual(key) or any(is_typo(key, each) for each in labels)


def _is_usual(key: str) -> bool:
    return key in _USUAL_KEYS or key.startswith(_USUAL_PREFIX)


RULE = Rule(
    "unmatched-selector",
    msg("The API server accepts a selector that matches nothing."),
    cluster=check,
    change=check_change,
    beyond_example=("error",),
)
