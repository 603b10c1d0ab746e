"""An expression of a ValidatingAdmissionPolicy does not compile, so the API server refuses the policy.

It is an error for bad syntax, also of a regular expression, a variable that is not defined, a function in the wrong
letter case, and a result of the wrong type. Any other function that Kubernetes lacks gives a warning. preflux does not
check the types inside an expression. In a [house rule](organisation.md#house-rules), every such mistake is an error,
and so is an unknown field.

Bad:

    # apps/policy.yaml
    apiVersion: admissionregistration.k8s.io/v1
    kind: ValidatingAdmissionPolicy
    metadata: {name: few-replicas}
    spec:
      matchConstraints:
        resourceRules:
          - {apiGroups: [apps], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [deployments]}
      validations:
        - expression: self.spec.replicas <= 5  # <- error

Good:

    @@ apps/policy.yaml
    -    - expression: self.spec.replicas <= 5
    +    - expression: object.spec.replicas <= 5
"""

from __future__ import annotations

from collections.abc import Iterator

from bot.core.flux.fleet import Cluster, Fleet
from bot.core.kube.admission.request import GROUP
from bot.core.message import msg
from bot.core.model.inventory import inventory_of
from bot.core.rules.admission.support.compilation import mistakes_of
from bot.core.rules.admission.support.house_policies import house_of
from bot.core.rules.finding import Consequence, Finding, at_field
from bot.core.rules.rule import Rule
from bot.core.settings.read import house_rules_in
from bot.core.source.values import dotted


def check(cluster: Cluster, fleet: Fleet) -> Iterator[Finding]:
    for policy in inventory_of(cluster).of_kind(GROUP, "ValidatingAdmissionPolicy"):
        for mistake in mistakes_of(policy) if policy.is_applied and not policy.in_doubt else ():
            yield Finding(
                Consequence.FAILURE,
                msg("an expression of {} {}", policy.title, mistake.what),
                at_field(policy, mistake.field, fleet),
                policy.owner,
                policy.id,
                f"{mistake.field[1]}.{mistake.field[-1]}",
                flux_says=f"{dotted(mistake.field)}: Invalid value: {mistake.said}",
                help=msg("correct the expression"),
            ).doubted(mistake.doubt)


def check_house_rules(fleet: Fleet) -> Iterator[Finding]:
    for rules in house_rules_in(fleet.tree):
        for each in (each for found in house_of(rules).mistakes.values() for each in found):
            outcome, advice = msg("this house rule will check nothing"), msg("correct the policy")
            yield Finding(
                Consequence.FAILURE, each.message, each.span, field=dotted(each.field), outcome=outcome, help=advice
            )


RULE = Rule(
    "invalid-policy",
    msg("A policy is compiled before it is used, and one that does not compile protects nothing."),
    cluster=check,
    repository=check_house_rules,
)
