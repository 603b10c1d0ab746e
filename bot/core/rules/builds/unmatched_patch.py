"""A patch's `target` names one object, and nothing matches it, so the patch is dropped without a word.

It covers kustomization files, Flux Kustomizations, post-renderers, and a FluxInstance's misspelt controllers. A patch
that several builds or clusters share needs to match in only one of them. A target with no name, or with a pattern as
its name, is left alone. So is a patch that finds nothing to delete, or whose object is in a file that is commented out,
unless another object nearly matches the target.

kustomize patches before it adds the same kustomization's namespace or prefix, and so before `targetNamespace`. It never
sees what a chart renders: such a patch belongs in the HelmRelease's `postRenderers`. The fixes correct a near name, a
kind, a group, a version or a namespace. With `--entry`, only a match in the named clusters counts.

Bad:

    # apps/kustomization.yaml
    resources: [account.yaml]
    patches:
      - target: {kind: ServiceAccount, name: reportr}  # <- warning, fixable
        patch: |
          - {op: add, path: /automountServiceAccountToken, value: false}

    # apps/account.yaml
    apiVersion: v1
    kind: ServiceAccount
    metadata: {name: reporter, namespace: default}

Good:

    @@ apps/kustomization.yaml
    -  - target: {kind: ServiceAccount, name: reportr}
    +  - target: {kind: ServiceAccount, name: reporter}
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

from msgspec.structs import replace

from bot.core.fixes.fix import Fix, fix_of
from bot.core.fixes.shared_edits import rewrite
from bot.core.flux.build.layout import GENERATOR_FIELDS, RESOURCE_FIELDS, Step
from bot.core.flux.build.shape import unlisted
from bot.core.flux.fleet import Cluster, Fleet
from bot.core.flux.helm.release import ChartObject, is_helm_release
from bot.core.flux.instance import Declared, components_of
from bot.core.flux.objects import Object
from bot.core.memo import grouped, once_for_each
from bot.core.message import listing, msg
from bot.core.model.inventory import inventory_of
from bot.core.model.side import holder_title
from bot.core.rules.builds.unmatched_entries import Entry, Reach, may_render_more, unmatched_entries
from bot.core.rules.finding import Consequence, Finding, at_field
from bot.core.rules.rule import Rule
from bot.core.source.nodes import to_data
from bot.core.source.values import Field, list_at, text_at
from bot.core.suggest import closest, is_typo

_PLAIN = re.compile(r"[\w.:-]*")
_WORKLOADS = {"Deployment", "StatefulSet", "DaemonSet"}


class _Id(NamedTuple):
    """The identity of an object, or the one that a target asks for. An empty field of a target matches anything."""

    name: str
    kind: str
    group: str
    version: str
    namespace: str

    @classmethod
    def of(cls, data: Any) -> _Id:
        group, _, version = text_at(data, "apiVersion").rpartition("/")
        name, namespace = text_at(data, "metadata", "name"), text_at(data, "metadata", "namespace")
        return cls(name, text_at(data, "kind"), group, version, namespace or "default")

    def differences(self, present: _Id) -> list[str]:
        """A target's fields are regular expressions. One with any special character but a dot counts as a match."""
        return [
            field
            for field, wanted, actual in zip(self._fields, self, present, strict=True)
            if wanted and wanted != actual and _PLAIN.fullmatch(wanted) and not re.fullmatch(wanted, actual)
        ]


def check(cluster: Cluster, fleet: Fleet) -> Iterator[Finding]:
    for entry in unmatched_entries(cluster, fleet, ("patches", "patchesJson6902"), _target, _may_match):
        yield from _findings(entry, cluster, fleet)
    if declared := cluster.installation.declared:
        yield from _misspelt_controllers(declared, fleet)


def _target(patch: Any) -> _Id | None:
    name = text_at(patch, "target", "name")
    is_named = name and _PLAIN.fullmatch(name)
    return _Id(*(text_at(patch, "target", field) for field in _Id._fields)) if is_named else None


def _may_match(entry: Entry) -> bool:
    """kustomize matches both an object's original name and namespace, and those that it has when it is patched."""
    target, reach = _target(entry.value), entry.reach
    assert target
    anywhere = target._replace(namespace="")
    by_name = _by_name(reach)
    namesakes = by_name.get(target.name) or [each for name in by_name if "." in target.name for each in by_name[name]]
    built = [now for each in namesakes if not anywhere.differences(now := _id_when_patched(each, reach))]
    if not target.namespace or entry.release or any(step.field == "transformers" for step in reach.steps):
        return bool(built) or any(not anywhere.differences(each) for each in _written_ids(target.name, reach))
    later = _later_namespaces(entry.reach)
    if not later and any(not target.differences(each) for each in built):
        return True
    written = [each for each in _written_ids(target.name, reach) if not anywhere.differences(each)]
    earlier = {str(step.value) for step in reach.steps if step.field == "namespace" and step not in later}
    namespaces = earlier.union(each.namespace for each in written)
    if not written:  # the object was generated or renamed, so its original namespace is not known
        return bool(built)
    return any(not target.differences(written[0]._replace(namespace=each)) for each in namespaces)


def _later_namespaces(reach: Reach) -> list[Step]:
    return [step for step in reach.later if step.field == "namespace"]


@once_for_each
def _by_name(reach: Reach) -> dict[str, list[Object]]:
    return grouped(reach.objects, partial(_name_when_patched, reach=reach))


@once_for_each
def _affixes(reach: Reach) -> list[Step]:
    return [step for step in reach.later if step.field in ("namePrefix", "nameSuffix")]


def _name_when_patched(rendered: Object, reach: Reach) -> str:
    """The name before Flux substitutes variables, and before kustomize adds a hash or later prefixes and suffixes."""
    name = text_at(rendered.printed.data, "metadata", "name")
    if rendered.printed.generated_in:
        name = name[: len(name) - len(rendered.name) + len(rendered.stable_name)]
    for step in _affixes(reach):
        name = name.removeprefix(str(step.value)) if step.field == "namePrefix" else name.removesuffix(str(step.value))
    return name


def _id_when_patched(rendered: Object, reach: Reach) -> _Id:
    return _Id.of(rendered.printed.data)._replace(name=_name_when_patched(rendered, reach))


def _written_ids(name: str, reach: Reach) -> Iterator[_Id]:
    """Objects as written, even if a patch deletes or renames them. Only files that hold `name` are parsed."""
    for step in reach.steps:
        if step.field in GENERATOR_FIELDS:
            kind = "Secret" if step.field == "secretGenerator" else "ConfigMap"
            yield _Id(text_at(step.value, "name"), kind, "", "v1", text_at(step.value, "namespace") or "default")
        for file in (reach.files[each] for each in step.reads if step.field in RESOURCE_FIELDS):
            if name.encode() in file.blob.data:
                yield from map(_Id.of, unlisted([to_data(each.root) for each in file.blob.documents if each.root]))


def _findings(entry: Entry, cluster: Cluster, fleet: Fleet) -> Iterator[Finding]:
    target = _target(entry.value)
    assert target
    where = msg("the chart renders") if entry.release else msg("the kustomization has")
    message = msg("this patch does nothing, since {} no {} {}", where, target.kind or msg("object"), target.name)
    name = "/".join(filter(None, target))
    is_commented_out = f"name: {target.name}\n" in entry.reach.commented_text
    if meant := _meant(target, entry):
        rendered, values = meant
        field = next(iter(values))
        finding = entry.finding(message, ("target", field), name)
        if field == "name":
            finding = finding.noted(msg("there is {}", rendered.title))
        else:
            message = msg("this patch does nothing, since its {} is not that of {}", field, rendered.title)
        if "namespace" in values and _later_namespaces(entry.reach):
            finding = finding.noted(msg("kustomize applies the patch before it sets the namespace"))
        fixes = partial(entry.correction, ("target",), values, [rendered], cluster, fleet)
        yield replace(finding, message=message, fixes=fixes)
    elif not (_deletes(entry) or is_commented_out or may_render_more(entry.release, target.kind)):
        yield _explained(entry.finding(message, ("target", "name"), name), target, entry, cluster)


def _deletes(entry: Entry) -> bool:
    """A patch that deletes an object is harmless when the object is absent."""
    texts = [entry.reach.files[name].text.chars for name in entry.step.reads] if entry.step else []
    return any(re.search(r"(?m)^\$patch: *delete", each) for each in (*texts, text_at(entry.value, "patch")))


def _meant(target: _Id, entry: Entry) -> tuple[Object, dict[str, str]] | None:
    """The one object that the target nearly names, and the right values for the target's wrong fields."""
    reach, found = entry.reach, []
    for name, namesakes in _by_name(reach).items():
        is_near = name == target.name or is_typo(target.name, name)
        for rendered in (each for each in namesakes if is_near or each.stable_name == target.name):
            now = _id_when_patched(rendered, reach)
            missed = target._replace(namespace="").differences(now)
            is_similar_kind = {target.kind, now.kind} <= _WORKLOADS or closest(target.kind, [now.kind], 0.8)
            if "kind" not in missed or (is_similar_kind and "name" not in missed):
                found.append((rendered, {field: getattr(now, field) for field in missed}))
    if len(found) != 1:
        return None
    rendered, values = found[0]
    # If a later step sets the namespace, the output does not show which one the object had when it was patched.
    namespace = "" if _later_namespaces(reach) else text_at(rendered.printed.data, "metadata", "namespace")
    if not values or (target.namespace and namespace not in ("", target.namespace)):
        values["namespace"] = namespace
    return rendered, values


def _explained(finding: Finding, target: _Id, entry: Entry, cluster: Cluster) -> Finding:
    inventory, to_chart = inventory_of(cluster), msg("to patch what a chart renders, use {}", "postRenderers")
    elsewhere = next(filter(None, map(inventory.get, inventory.named(target.kind, target.name))), None)
    if elsewhere and elsewhere not in entry.reach.objects:
        finding = finding.noted(
            msg("{} deploys one, but this patch cannot change its objects", holder_title(elsewhere))
        )
    names = sorted(each.stable_name for each in entry.reach.objects if each.kind == target.kind)
    finding = finding.noted(msg("the objects of that kind here are {}", listing(names)) if names else None)
    is_for_chart = target.kind in _WORKLOADS and not names and any(map(is_helm_release, entry.reach.objects))
    if not entry.release and (isinstance(elsewhere, ChartObject) or (is_for_chart and not elsewhere)):
        return replace(finding, help=to_chart)
    return replace(finding, help=msg("correct the target, or remove the patch"))


def _misspelt_controllers(declared: Declared, fleet: Fleet) -> Iterator[Finding]:
    instance, installed = declared.holder, list(filter(text_at, components_of(declared.spec)))
    for position, patch in enumerate(list_at(declared.spec, "kustomize", "patches")):
        field = (*declared.field, "kustomize", "patches", position, "target", "name")
        for name in text_at(patch, "target", "name").strip("()").split("|"):
            meant = next((each for each in installed if _PLAIN.fullmatch(name) and is_typo(name, each)), None)
            if meant and not re.fullmatch(name, meant) and not instance.in_doubt:
                yield Finding(
                    Consequence.MISTAKE,
                    msg("this patch names {}, and Flux has no such controller", name),
                    at_field(instance, field, fleet),
                    instance.owner,
                    instance.id,
                    name,
                    outcome=msg("{} will run without the patch", meant),
                    help=msg("write {}", meant),
                    fixes=partial(_respelt, instance, field, name, meant, fleet),
                )


def _respelt(instance: Object, field: Field, name: str, meant: str, fleet: Fleet) -> tuple[Fix, ...]:
    edit = rewrite(fleet.locate.field(instance, field), name, meant)
    return fix_of(msg("write {}", meant), edit, changes=[instance])


RULE = Rule("unmatched-patch", msg("kustomize reports nothing when a target matches no object."), cluster=check)
