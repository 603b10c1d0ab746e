"""The enforcing rules of a cluster's Kyverno policies, in the form in which any policy is put to its objects."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cached_property, partial

from msgspec.structs import replace

from bot.core.flux.fleet import Cluster
from bot.core.flux.gaps import source_file_of
from bot.core.flux.objects import Object
from bot.core.kube.admission.kyverno.matching import Subject
from bot.core.kube.admission.kyverno.rules import KyvernoRule, rules_of
from bot.core.kube.admission.policies import Objects, Outcome, Verdict
from bot.core.kube.admission.request import CREATE, DELETE, UPDATE, Request
from bot.core.kube.cel.values import Budget, is_open
from bot.core.message import Message, msg
from bot.core.model.admission import Admitted, admission_of
from bot.core.model.inventory import inventory_of
from bot.core.model.mutations import doubt_of_mutation
from bot.core.model.violations import violations_of
from bot.core.rules.admission.support.denials import BoundPolicy, with_no_other_labels
from bot.core.rules.admission.support.kyverno_installation import KyvernoInstallation
from bot.core.rules.admission.support.policy_findings import doubt_of_force
from bot.core.source.values import Data, list_at, mapping_at, text_at, value_at

_SAYS = 'admission webhook "{}validate.kyverno.svc-fail" denied the request: '


class _BoundRule(BoundPolicy, frozen=True, eq=False, kw_only=True):
    rule: KyvernoRule
    cluster: Cluster
    installation: KyvernoInstallation

    @cached_property
    def tells_operations_apart(self) -> bool:
        return True

    def may_match_kind(self, admitted: Admitted) -> bool:
        return self.rule.may_match_kind(admitted)

    def matches(self, request: Request, operation: str, old: Data | None = None) -> bool | None:
        """The rule itself settles the rest, since it can say why it is not sure."""
        return operation != DELETE or DELETE in self.rule.text or "'*'" in str(self.spec.get("matchConstraints"))

    def verdicts(
        self, admitted: Admitted, operation: str, old: Data | None, objects: Objects, budget: Budget
    ) -> list[Verdict]:
        found = self._ask(self.rule, admitted, operation, old, objects, budget)
        is_resent = operation == UPDATE and old is admitted.data and not found
        if self.rule.origin and self.rule.allows_existing and (is_resent or operation == CREATE):
            # Kyverno lets a workload keep a fault that it had before, but each of its pods is new.
            created = self._ask(self.rule, admitted, CREATE, None, objects, budget) if is_resent else found
            if created and self._denies_pods(admitted, objects, budget):
                note = msg("if the cluster has it with this fault already, its new pods are refused")
                return [replace(each, note=note) for each in created]
        return found

    def _denies_pods(self, admitted: Admitted, objects: Objects, budget: Budget) -> bool:
        pod = admission_of(self.cluster).pod_of(admitted.source)
        if not (pod and self.rule.origin) or value_at(admitted.data, "spec", "replicas") == 0:
            return False
        found = self._ask(self.rule.origin, pod, CREATE, None, objects, budget)
        sure = (each for each in found if each.outcome is Outcome.DENIED and not each.doubt)
        return any(not doubt_of_mutation(pod, self.cluster, each.fields) for each in sure)

    def _ask(
        self, rule: KyvernoRule, admitted: Admitted, operation: str, old: Data | None, objects: Objects, budget: Budget
    ) -> list[Verdict]:
        def ask(request: Admitted) -> list[Verdict]:
            subject = Subject(request, request.data, operation, Budget(within=budget))
            return rule.judge(subject, old, objects, partial(self.installation.judges, subject))

        if not (found := ask(admitted)):
            return []
        doubt = self._doubt_of_exceptions(admitted)
        if any(it.reason for it in found) and is_open(mapping_at(admitted.namespace_object, "metadata", "labels")):
            denied = [each for each in ask(with_no_other_labels(admitted)) if each.outcome is Outcome.DENIED]
            if denied and not any(each.outcome is Outcome.DENIED for each in found):
                found = denied
                doubt = msg("Namespace {} is not in Git, and a label of it may exempt it", admitted.namespace)
        return [replace(each, doubt=each.doubt or doubt) for each in found]

    def _doubt_of_exceptions(self, admitted: Admitted) -> Message | None:
        inventory = inventory_of(self.cluster)
        key = inventory.key_for("kyverno.io", "PolicyException", admitted.namespace, admitted.source.name)
        installation = self.installation
        are_used = installation.invites_exceptions or (installation.takes_exceptions and key.kind in inventory.by_kind)
        is_unseen = are_used and admitted.namespace and inventory.why_it_may_be_unseen(key)
        return msg("something that preflux could not see may bring a PolicyException for it") if is_unseen else None


def bound_rules(policies: Sequence[Object], cluster: Cluster) -> Iterator[BoundPolicy]:
    installation = KyvernoInstallation(cluster)
    exceptions = _exceptions(cluster, installation)
    for policy in policies:
        is_in_cel = policy.group != "kyverno.io"
        namespace = policy.namespace if policy.kind == "Policy" or policy.kind.startswith("Namespaced") else ""
        key = f"{policy.kind} {policy.name}" if is_in_cel else f"{namespace}/{policy.name}".lstrip("/")
        rules = list(rules_of(policy.data, namespace, exceptions.get(key, ())))
        if rules and any(each.certain for each in violations_of(policy, cluster)):
            continue  # another rule says that the policy itself is refused
        for rule in rules:
            name = (rule.origin or rule).name
            yield _BoundRule(
                f"{key}/{name}",
                mapping_at(policy.data, "spec"),
                {"validationActions": ["Deny"]},
                title=msg("rule {} of {}", name, policy.title) if name else policy.title,
                path=source_file_of(policy),
                holders=(policy,),
                says=_SAYS.format("vpol." * is_in_cel),
                doubt=doubt_of_force(policy) or installation.doubt,
                rule=rule,
                cluster=cluster,
                installation=installation,
            )


def _exceptions(cluster: Cluster, installation: KyvernoInstallation) -> dict[str, list[Data]]:
    """By the policy that they name. One of the first generation holds the names of that policy's rules."""
    found: dict[str, list[Data]] = {}
    for exception in inventory_of(cluster).by_kind.get("PolicyException", ()):
        spec = mapping_at(exception.data, "spec") if exception.is_local and installation.honours(exception) else {}
        for each in list_at(spec, "exceptions"):
            found.setdefault(text_at(each, "policyName"), []).append(spec | {"ruleNames": value_at(each, "ruleNames")})
        for each in list_at(spec, "policyRefs"):
            found.setdefault(f"{text_at(each, 'kind')} {text_at(each, 'name')}", []).append(spec)
    return found
