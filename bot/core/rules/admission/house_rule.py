"""An object breaks one of the team's own policies, which `.preflux.yaml` lists under `policies`.

A [house rule](organisation.md#house-rules) is a ValidatingAdmissionPolicy that no cluster needs to have. With no
binding it holds everywhere and gives an error. A binding's `Warn` or `Audit` gives a warning. A level or an ignore
comment names one policy as `house-rule/NAME`.

Before:

    # .preflux.yaml
    policies: [./house-rules]

    # house-rules/owned.yaml
    apiVersion: admissionregistration.k8s.io/v1
    kind: ValidatingAdmissionPolicy
    metadata: {name: owned}
    spec:
      matchConstraints:
        resourceRules:
          - {apiGroups: [""], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [namespaces]}
      validations:
        - expression: object.metadata.labels[?'team'].orValue('') in ['web', 'data']
          message: Name the team that owns it.

Bad:

    # apps/namespace.yaml
    apiVersion: v1
    kind: Namespace
    metadata:
      name: shop
      labels:
        team: wbe  # <- error

Good:

    @@ apps/namespace.yaml
    -    team: wbe
    +    team: web
"""

from __future__ import annotations

from collections.abc import Iterator

from bot.core.flux.fleet import Cluster, Fleet
from bot.core.message import msg
from bot.core.model.change import ClusterChange
from bot.core.rules.admission.support.house_findings import findings_in_cluster, findings_of_change
from bot.core.rules.admission.support.house_policies import house_of
from bot.core.rules.finding import Finding
from bot.core.rules.rule import Rule
from bot.core.settings.model import HOUSE_RULE


def check(cluster: Cluster, fleet: Fleet) -> Iterator[Finding]:
    for rules in fleet.settings.houses:
        yield from findings_in_cluster(house_of(rules), cluster, fleet)


def check_change(change: ClusterChange) -> Iterator[Finding]:
    for rules in change.after.fleet.settings.houses:
        yield from findings_of_change(house_of(rules), change)


RULE = Rule(
    HOUSE_RULE,
    msg("The team has agreed on this rule, although the cluster would accept the object."),
    cluster=check,
    change=check_change,
)
