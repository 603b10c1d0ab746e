"""A workload's selector does not match the labels of its own pod template.

Either side may be the wrong one. The finding stands at the side that the rest of the repository does not support: the
workload's own labels and name, and the Services and other objects that select its pods. A live workload's selector
cannot be changed, so if it is deployed already, correct the template.

Bad:

    # apps/web.yaml
    apiVersion: apps/v1
    kind: Deployment
    metadata:
      name: web
      namespace: default
    spec:
      selector:
        matchLabels:
          app: web
      template:
        metadata:
          labels:
            app: website  # <- error, fixable
        spec:
          containers:
            - name: web
              image: example.com/web:1

Good:

    @@ apps/web.yaml
    -        app: website
    +        app: web
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

from msgspec.structs import replace

from bot.core.fixes.fields.editor import FieldEditor
from bot.core.flux.fleet import Cluster, Fleet
from bot.core.flux.objects import Object
from bot.core.kube.violation import Rekey, Remedy, Topic, Violation, Write
from bot.core.memo import once_for_each
from bot.core.message import msg
from bot.core.rules.finding import Finding
from bot.core.rules.objects.support.built_in_findings import built_in_finding
from bot.core.rules.objects.support.causes import Diagnosis, diagnosed
from bot.core.rules.rule import Rule
from bot.core.source.values import Field, leaves, mapping_at, text_at, value_at
from bot.core.suggest import closest

_SELECTOR: Field = ("spec", "selector", "matchLabels")
_LABELS: Field = ("spec", "template", "metadata", "labels")
_RECOMMENDED = ("name", "instance", "component", "part-of")
_USUAL_KEYS = ("app", "k8s-app", *(f"app.kubernetes.io/{name}" for name in _RECOMMENDED))


def check(diagnosis: Diagnosis) -> Iterator[Finding]:
    rendered, found = diagnosis.invalid.rendered, diagnosis.about(Topic.SELECTOR)
    # With no labels at all, that is the one cause.
    for violation in found if mapping_at(rendered.data, *_LABELS) else found[:1]:
        is_pair = violation.field[:-1] == _SELECTOR
        blamed = _blamed(violation, diagnosis.invalid) if is_pair else violation
        finding = built_in_finding(blamed, diagnosis, diagnosis.warnings.get(violation))
        message = msg("the selector of {} does not match the labels of its pods", rendered.title)
        pair = f"{violation.field[-1]}: {text_at(rendered.data, *violation.field)}"
        label = msg("the selector asks for {}", pair) if is_pair else msg("the template's labels do not meet this")
        advice = msg("give the pod template every label of the selector; a live selector cannot be changed")
        yield replace(finding, message=message, label=label, help=advice, merge_key=None)


def _blamed(violation: Violation, editor: FieldEditor) -> Violation:
    """The violation, moved to the side that is probably wrong, with a remedy for each side."""
    rendered, cluster, fleet = editor.rendered, editor.cluster, editor.fleet
    key, value = str(violation.field[-1]), text_at(rendered.data, *violation.field)
    other = _counterpart(key, value, rendered)
    if other is None:
        return replace(violation, field=(*_LABELS, key), rival=violation.field).meaning(value)
    label, other_value = (*_LABELS, other), text_at(rendered.data, *_LABELS, other)
    in_selector: Remedy = Write(violation.field, other_value) if other == key else Rekey(violation.field, other)
    in_template: Remedy = Write(label, value) if other == key else Rekey(label, key)
    for_selector = (not _is_patched(rendered, violation.field, fleet), _support(key, value, rendered, cluster))
    for_template = (not _is_patched(rendered, label, fleet), _support(other, other_value, rendered, cluster))
    if for_selector > for_template:
        return replace(violation, field=label, rival=violation.field, remedies=(in_template, in_selector))
    return replace(violation, rival=label, remedies=(in_selector, in_template))


def _counterpart(key: str, value: str, rendered: Object) -> str | None:
    """The key of the template's label that was meant to match."""
    labels, selector = mapping_at(rendered.data, *_LABELS), mapping_at(rendered.data, *_SELECTOR)
    if text_at(labels, key):
        return key
    return closest(key, [each for each in labels if each not in selector and labels[each] == value], cutoff=0)


def _is_patched(rendered: Object, field: Field, fleet: Fleet) -> bool:
    """A base is presumably right, so what an overlay or a variable changed is to blame."""
    origin, place = fleet.locate.origin(rendered), fleet.locate.field(rendered, field)
    return bool(origin and place and place.file.path != origin.file.path)


def _support(key: str, value: str, rendered: Object, cluster: Cluster) -> tuple[int, bool, bool]:
    """How much speaks for a label: its uses outside the selector and the template's labels, then its looks."""
    own = Counter(_pairs(rendered.data))
    own.subtract(_pairs([rendered.data.get("metadata"), value_at(rendered.data, "spec", "template", "spec")]))
    uses = _pair_counts(cluster)[rendered.namespace, (key, value)] - own[key, value]
    return uses, value == rendered.name, key in _USUAL_KEYS


@once_for_each
def _pair_counts(cluster: Cluster) -> Counter[tuple[str, tuple[str | int, str]]]:
    """By namespace, and by key and value."""
    objects = (each for each in cluster.objects if each.kind != "CustomResourceDefinition")  # large, and no help
    return Counter((each.namespace, pair) for each in objects for pair in _pairs(each.data))


def _pairs(data: object) -> Iterator[tuple[str | int, str]]:
    return ((field[-1], leaf) for field, leaf in leaves(data) if isinstance(leaf, str))


RULE = Rule(
    "selector-mismatch", msg("A workload must be able to find the pods that it makes."), invalid=diagnosed(check)
)
