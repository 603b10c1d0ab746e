"""A label's key or value is one that the API server refuses, in an object of any kind, a template or a selector.

A value has at most 63 letters, digits, `-`, `_` and `.`, with a letter or digit at each end. A key is the same, after
an optional DNS name and `/`. Text that does not fit, such as a URL or a digest, belongs in an annotation. Flux writes a
Kustomization's name into a label of all that it applies, so that name has the same limit.

A label that is a number or a boolean is a warning: Flux then drops all of the object's labels without a word.

Bad:

    # apps/account.yaml
    apiVersion: v1
    kind: ServiceAccount
    metadata:
      name: reporter
      namespace: default
      labels:
        app.kubernetes.io/version: 1.4.0+build7

Good:

    # apps/account.yaml
    apiVersion: v1
    kind: ServiceAccount
    metadata:
      name: reporter
      namespace: default
      labels:
        app.kubernetes.io/version: 1.4.0_build7
"""

from __future__ import annotations

from collections.abc import Iterator

from msgspec.structs import replace

from bot.core.flux.fleet import Cluster, Fleet
from bot.core.flux.objects import Object
from bot.core.kube.violation import Topic, Violation
from bot.core.message import msg
from bot.core.rules.finding import Consequence, Finding
from bot.core.rules.rule import Rule
from bot.core.rules.server.support.findings import finding_of, once_per_place, span_at
from bot.core.rules.server.support.non_strings import non_string_findings
from bot.core.rules.server.support.remedies import joint_fix
from bot.core.rules.server.support.standing import standing
from bot.core.source.values import text_at

_LONGEST_VALUE = 63


def check(rendered: Object, cluster: Cluster, fleet: Fleet) -> Iterator[Finding]:
    found = standing(Topic.LABEL, rendered, cluster, fleet)
    yield from once_per_place(_finding(refusal, found, rendered, fleet) for refusal in found)
    yield from non_string_findings("labels", rendered, cluster, fleet)
    if rendered.is_flux_kustomization:
        yield from _owner_label(rendered, cluster, fleet)


def _finding(refusal: Violation, found: list[Violation], rendered: Object, fleet: Fleet) -> Finding:
    def text_of(each: Violation) -> str:
        return str(each.field[-1]) if each.is_about_key else text_at(rendered.data, *each.field)

    text, finding = text_of(refusal), finding_of(refusal, rendered, fleet)
    what = msg("key") if refusal.is_about_key or refusal.field[-1] in ("key", "topologyKey") else msg("value")
    # A selector and the labels that it matches must change together.
    twins = [remedy for each in found if text_of(each) == text for remedy in each.remedies[:1]]
    return replace(
        finding,
        message=msg("{} cannot be the {} of a label, in {}", text, what, rendered.title),
        fixes=joint_fix(rendered, twins, fleet),
    )


def _owner_label(rendered: Object, cluster: Cluster, fleet: Fleet) -> Iterator[Finding]:
    name = text_at(rendered.data, "metadata", "name")
    if len(name) > _LONGEST_VALUE and any(each.owner.declaration is rendered for each in cluster.objects):
        yield Finding(
            Consequence.FAILURE,
            msg("{} has a name too long for the label that Flux puts on its objects", rendered.title),
            span_at(rendered, ("metadata", "name"), fleet),
            rendered.owner,
            rendered.id,
            "metadata/name",
            label=msg("{} characters; the most is {}", len(name), _LONGEST_VALUE),
            outcome=msg("it will fail to apply any of its objects"),
            flux_says=f'metadata.labels: Invalid value: "{name}": must be no more than {_LONGEST_VALUE} characters',
        )


RULE = Rule("invalid-label", msg("Labels are indexed, so the API server keeps them short and plain."), object=check)
