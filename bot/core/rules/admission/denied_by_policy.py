"""A ValidatingAdmissionPolicy of the cluster denies an object, or the pods that a workload will make.

preflux runs each policy that has a binding, on the object with its defaults filled in and on the pods that it makes.
An expression that ends in an error denies, unless `failurePolicy` is `Ignore`. If a new or edited policy denies objects
that the change leaves alone, one finding at the policy lists them.

It is a warning if the binding only warns, if a webhook or a mutating policy may cure the fault, or if only creating the
object is denied and it may exist already. `Audit` gives nothing. What rests on `request.userInfo`, `authorizer`, an
encrypted value or a function that preflux lacks is listed as not checked.

Flux sends each object again as an update at every interval, so a policy for updates counts too. With a base, so does
one that compares with `oldObject`, or that forbids deleting what the change prunes. Parameters that Git lacks, under
`parameterNotFoundAction: Deny`, give a warning, or an error if the change prunes them.

Where an object may hold a Secret's value, a `messageExpression` can quote only kinds, names and images; otherwise
`message` is shown. `auditAnnotations` and rules for subresources such as `pods/exec` are not run, and an object that
would first be converted to another API version is not checked.

Bad:

    # apps/policy.yaml
    apiVersion: admissionregistration.k8s.io/v1
    kind: ValidatingAdmissionPolicy
    metadata: {name: no-latest}
    spec:
      matchConstraints:
        resourceRules:
          - {apiGroups: [""], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [pods]}
      validations:
        - expression: object.spec.containers.all(c, !c.image.endsWith(':latest'))
          message: Pin the image to a version.
    ---
    apiVersion: admissionregistration.k8s.io/v1
    kind: ValidatingAdmissionPolicyBinding
    metadata: {name: no-latest}
    spec: {policyName: no-latest, validationActions: [Deny]}

    # apps/web.yaml
    apiVersion: apps/v1
    kind: Deployment
    metadata: {name: web, namespace: default}
    spec:
      selector: {matchLabels: {app: web}}
      template:
        metadata: {labels: {app: web}}
        spec:
          containers:
            - name: web
              image: example.com/web:latest  # <- error

Good:

    @@ apps/web.yaml
    -          image: example.com/web:latest
    +          image: example.com/web:1.4.2
"""

from __future__ import annotations

from collections.abc import Iterator

from bot.core.flux.fleet import Cluster, Fleet
from bot.core.flux.gaps import source_file_of
from bot.core.kube.admission.request import GROUP
from bot.core.memo import once_for_each
from bot.core.message import msg
from bot.core.model.change import ClusterChange
from bot.core.model.inventory import inventory_of
from bot.core.model.violations import violations_of
from bot.core.rules.admission.support.compilation import mistakes_of
from bot.core.rules.admission.support.denials import BoundPolicy
from bot.core.rules.admission.support.policy_findings import doubt_of_force, findings_in_cluster, findings_of_change
from bot.core.rules.finding import Consequence, Finding
from bot.core.rules.rule import Rule
from bot.core.source.text import Span
from bot.core.source.values import holds_unknown, list_at, mapping_at, text_at

_POLICY = "ValidatingAdmissionPolicy"


def check(cluster: Cluster, fleet: Fleet, base: Fleet | None) -> Iterator[Finding]:
    yield from _policies(cluster)[1]
    yield from findings_in_cluster(lambda each: _policies(each)[0], cluster, fleet, base)


def check_change(change: ClusterChange) -> Iterator[Finding]:
    return findings_of_change(_policies(change.after.cluster)[0], change)


@once_for_each
def _policies(cluster: Cluster) -> tuple[list[BoundPolicy], list[Finding]]:
    """Those that deny or warn; and the bindings that cannot be followed."""
    inventory, found, unseen = inventory_of(cluster), [], []
    for binding in (each for each in inventory.of_kind(GROUP, f"{_POLICY}Binding") if each.is_applied):
        spec = mapping_at(binding.data, "spec")
        if list_at(spec, "validationActions") == ["Audit"]:
            continue
        key = inventory.key_for(GROUP, _POLICY, "", text_at(spec, "policyName"))
        policy = next((each for each in reversed(inventory.copies(key)) if each.is_applied), None)
        if not (policy and binding.is_local) or holds_unknown(spec.get("validationActions")):
            reason = msg(
                "preflux could not see its policy or its actions" if binding.is_local else "it is for another cluster"
            )
            message, place = msg("{} was not checked: {}", binding.title, reason), Span(source_file_of(binding))
            unseen.append(Finding(Consequence.UNCHECKED, message, place, binding.owner, binding.id))
            continue
        mistakes = mistakes_of(policy)
        is_invalid = any(it.certain for each in (policy, binding) for it in violations_of(each, cluster))
        if not is_invalid and all(each.doubt for each in mistakes):  # else another rule says that it is refused
            refused = msg("the API server may refuse the policy itself") if mistakes else None
            bound = BoundPolicy(
                policy.name,
                mapping_at(policy.data, "spec"),
                spec,
                title=policy.title,
                path=source_file_of(policy),
                holders=(policy, binding),
                says=f"{_POLICY} '{policy.name}' with binding '{binding.name}' denied request: ",
                doubt=doubt_of_force(policy) or doubt_of_force(binding) or refused,
            )
            found.append(bound)
    return found, unseen


RULE = Rule(
    "denied-by-policy",
    msg("The API server runs the cluster's policies on each object that it is sent."),
    cluster_with_base=check,
    change=check_change,
)
