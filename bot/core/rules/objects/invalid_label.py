"""The Kubernetes API server refuses a label's key or value, on an object, in a pod template or in a selector.

A value has at most 63 letters, digits, `-`, `_` and `.`, with a letter or digit at each end. A key is the same, after
an optional DNS name and `/`. Text that does not fit, such as a URL or a digest, belongs in an annotation. Flux writes a
Kustomization's name into a label of all that it applies, so that name has the same limit.

A label that is a number or a boolean is a warning: Flux then drops all of the object's labels and reports no error.

Bad:

    # apps/account.yaml
    apiVersion: v1
    kind: ServiceAccount
    metadata:
      name: reporter
      namespace: default
      labels:
        app.kubernetes.io/version: 1.4.0+build7  # <- error, fixable

Good:

    @@ apps/account.yaml
    -    app.kubernetes.io/version: 1.4.0+build7
    +    app.kubernetes.io/version: 1.4.0_build7
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from functools import partial

from msgspec.structs import replace

from bot.core.flux.fleet import Cluster, Fleet
from bot.core.flux.objects import Object
from bot.core.kube.validation.names import NAME
from bot.core.kube.violation import ErrorType, Remedy, Topic, Violation
from bot.core.message import msg
from bot.core.model.inventory import inventory_of
from bot.core.rules.finding import Consequence, Finding, at_field
from bot.core.rules.objects.support.built_in_findings import built_in_finding
from bot.core.rules.objects.support.causes import Diagnosis, diagnosed
from bot.core.rules.rule import Rule
from bot.core.source.values import text_at

_LONGEST_VALUE = 63


def check(diagnosis: Diagnosis) -> Iterator[Finding]:
    rendered = diagnosis.invalid.rendered

    def text_of(violation: Violation) -> str:
        return str(violation.field[-1]) if violation.is_about_key else text_at(rendered.data, *violation.field)

    # A selector and the labels that it matches must change together.
    remedies: dict[str, list[Remedy]] = defaultdict(list)
    for violation in diagnosis.about(Topic.LABEL):
        remedies[text_of(violation)] += violation.remedies[:1]
    for violation in diagnosis.about(Topic.LABEL):
        finding = built_in_finding(violation, diagnosis)
        if violation.type is ErrorType.WRONG_TYPE:
            yield finding
            continue
        text, is_key = text_of(violation), violation.is_about_key or violation.field[-1] in ("key", "topologyKey")
        what = msg("key") if is_key else msg("value")
        message = msg("{} cannot be the {} of a label, in {}", text, what, rendered.title)
        fixes = partial(diagnosis.invalid.joint_fix, remedies[text])
        advice = msg("correct it, or keep the text in an annotation")
        yield replace(finding, message=message, help=advice, fixes=fixes if remedies[text] else ())


def check_owner_labels(cluster: Cluster, fleet: Fleet) -> Iterator[Finding]:
    for owner in cluster.kustomizations:
        rendered = owner.declaration
        if not isinstance(rendered, Object) or len(name := text_at(rendered.data, *NAME)) <= _LONGEST_VALUE:
            continue
        if rendered.is_applied and not rendered.in_doubt and inventory_of(cluster).below(rendered):
            yield Finding(
                Consequence.FAILURE,
                msg("{} has a name too long for the label that Flux puts on its objects", rendered.title),
                at_field(rendered, NAME, fleet),
                rendered.owner,
                rendered.id,
                "metadata/name",
                label=msg("{} characters; the most is {}", len(name), _LONGEST_VALUE),
                outcome=msg("{} will apply none of its objects", rendered.title),
                help=msg("shorten the name to {} characters", _LONGEST_VALUE),
                flux_says=f'metadata.labels: Invalid value: "{name}": must be no more than {_LONGEST_VALUE} characters',
            )


RULE = Rule(
    "invalid-label",
    msg("A label holds at most 63 letters, digits, dashes, underscores and dots."),
    invalid=diagnosed(check),
    cluster=check_owner_labels,
)
