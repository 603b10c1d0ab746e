"""The rules of Kyverno's policies of both generations, and what each says to a request."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, partial
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from bot.core.kube.admission.kyverno.autogen import (
    cel_controllers_of,
    cel_spec_for,
    controllers_of,
    is_for_pods,
    rule_for,
)
from bot.core.kube.admission.kyverno.matching import Subject, kind_parts, kinds_of
from bot.core.kube.admission.kyverno.pod_security import pod_verdicts
from bot.core.kube.admission.kyverno.validation import Validator
from bot.core.kube.admission.kyverno.values import Gate, all_hold, fits, is_wildcard, known, known_list, some
from bot.core.kube.admission.kyverno.variables import Context
from bot.core.kube.admission.policies import Objects, Outcome, Policy, Verdict, judge, without_secrets
from bot.core.kube.admission.request import CREATE, DELETE, UPDATE, Request, matches
from bot.core.kube.cel.values import TOO_COSTLY, EvaluationError, NotRunError, TooCostlyError
from bot.core.message import msg
from bot.core.source.values import (
    Data,
    Field,
    Unknown,
    holds_unknown,
    leaves,
    list_at,
    map_scalars,
    mapping_at,
    text_at,
    value_at,
    values_at,
)

_NEEDS_REGISTRY = msg("it verifies images, which needs their registry")
_NAMED_BY_PREFLUX = ("applyRules: One", "$(./key)", "images", "context")
_IDENTITY: tuple[Field, ...] = (("kind",), ("metadata", "namespace"))


class KyvernoRule(Struct, frozen=True, eq=False, dict=True):
    """A rule of a ClusterPolicy or a Policy, or all of a policy in CEL. Each generated rule is one of its own."""

    name: str
    """Empty for a policy in CEL."""
    field: Field
    """In the policy."""
    body: Data
    spec: Data
    """The policy's."""
    namespace: str
    """The only one that the policy holds in, if any."""
    exceptions: Sequence[Data]
    """The `spec` of each PolicyException that names the policy."""
    origin: KyvernoRule | None = None
    """The rule for pods from which it is generated."""

    @cached_property
    def text(self) -> str:
        return str(self.body)

    @cached_property
    def allows_existing(self) -> bool:
        """Whether an update may keep a fault of the old object."""
        validate = mapping_at(self.body, "validate")
        return bool(validate) and not validate.get("cel") and validate.get("allowExistingViolations") is not False

    def may_match_kind(self, request: Request) -> bool:
        raise NotImplementedError

    def judge(self, subject: Subject, old: Data | None, objects: Objects, *gates: Gate) -> list[Verdict]:
        """Nothing if the request is admitted. What cannot be decided matters only if it would else be refused."""
        if self.namespace not in ("", subject.request.namespace):
            return []
        try:
            verdicts = self._verdicts(subject, old, objects, gates)
        except NotRunError as error:
            verdicts = [Verdict(Outcome.NOT_RUN, reason=error.reason)]
        except (TooCostlyError, RecursionError):
            verdicts = [Verdict(Outcome.NOT_RUN, reason=TOO_COSTLY)]
        return [
            replace(it, expression=(*self.field, *it.expression), reason=it.reason and it.reason.masked(self._quotable))
            for it in verdicts
        ]

    def _quotable(self, name: str) -> str:
        """A variable inside a variable can make a name out of a secret."""
        return name if name.removeprefix("validate.") in self.text or name in _NAMED_BY_PREFLUX else "..."

    def _verdicts(self, subject: Subject, old: Data | None, objects: Objects, gates: Sequence[Gate]) -> list[Verdict]:
        raise NotImplementedError

    @property
    def _ignores_errors(self) -> bool:
        return "Ignore" in (
            self.spec.get("failurePolicy"),
            value_at(self.spec, "webhookConfiguration", "failurePolicy"),
        )

    def _in_cel(self, spec: Data, subject: Subject, old: Data | None, objects: Objects) -> list[Verdict]:
        policy = Policy(self.name, spec, {"paramRef": spec.get("paramRef")})
        verdicts = list(judge(policy, subject.request, subject.operation, old, objects, subject.budget))
        if any(each.outcome is Outcome.NO_PARAMS for each in verdicts):
            raise NotRunError(msg("preflux could not see its parameters"))
        return [replace(each, expression=each.expression[1:]) for each in verdicts]

    def _meets(self, conditions: Any, subject: Subject, old: Data | None, objects: Objects) -> bool:
        """Match conditions, which unlike the API server's can read the namespace."""
        spec = {"validations": conditions, "variables": self.body.get("variables")}
        verdicts = self._in_cel(spec, subject, old, objects) if conditions else []
        if verdicts and not any(each.outcome is Outcome.DENIED for each in verdicts):
            raise NotRunError(verdicts[0].reason or msg("one of its match conditions ends in an error"))
        return not verdicts


def _gated(before: Sequence[Gate], run: Callable[[], list[Verdict]], after: Sequence[Gate]) -> list[Verdict]:
    """The gates `after` are tried only for a request that would be refused."""
    undecided = None
    try:
        if not all_hold(*before):
            return []
    except NotRunError as error:
        undecided = error
    try:
        verdicts = run()
    except NotRunError as error:
        verdicts = [Verdict(Outcome.NOT_RUN, reason=error.reason)]
    if not (verdicts and all_hold(*after)):
        return []
    if undecided:
        raise undecided
    return verdicts


class _CelPolicy(KyvernoRule, frozen=True, eq=False):
    verifies_images: bool = False

    @cached_property
    def _resources(self) -> set[str]:
        named = values_at(self.body, "matchConstraints.resourceRules[].resources[]")
        return {each.partition("/")[0] if isinstance(each, str) else "*" for _, each in named}

    def may_match_kind(self, request: Request) -> bool:
        return not self._resources.isdisjoint((request.resource, "*"))

    def _verdicts(self, subject: Subject, old: Data | None, objects: Objects, gates: Sequence[Gate]) -> list[Verdict]:
        def is_match() -> bool:
            if (
                answer := matches(known(self.body, "matchConstraints"), subject.request, subject.operation, old)
            ) is None:
                raise NotRunError(
                    msg("preflux cannot tell whether it applies, as a label or an API version is not known")
                )
            return answer

        def is_excepted(exception: Data) -> bool:
            subject.budget.spend(10)
            return self._meets(exception.get("matchConditions"), subject, old, objects)

        def run() -> list[Verdict]:
            if self.verifies_images:
                raise NotRunError(_NEEDS_REGISTRY)
            spec = self.body | {"matchConditions": None}
            if "exceptions." in self.text:
                spec = _with_allowances(spec, list(filter(is_excepted, partial_ones)), subject)
            return self._in_cel(spec, subject, old, objects)

        def is_enforced() -> bool:
            return some(lambda each: known(each) == "Deny", known_list(self.body, "validationActions") or ["Deny"])

        subject.budget.spend(len(self.exceptions))
        partial_ones = [each for each in self.exceptions if each.get("images") or each.get("allowedValues")]
        whole_ones = [each for each in self.exceptions if not (each.get("images") or each.get("allowedValues"))]
        before = is_match, partial(self._meets, self.body.get("matchConditions"), subject, old, objects)
        return _gated(before, run, [*gates, is_enforced, lambda: not some(is_excepted, whole_ones)])


def _with_allowances(spec: Data, exceptions: list[Data], subject: Subject) -> Data:
    """Writes out the images and the values that exceptions allow."""
    for name, key in (("allowedImages", "images"), ("allowedValues", "allowedValues")):
        written = json.dumps([item for each in exceptions for item in known_list(each, key)], default=known)
        subject.budget.spend(subject.budget.weigh(spec)[0] * (1 + len(written) // 16))
        spec = map_scalars(spec, partial(_replaced, f"exceptions.{name}", written))
    return spec


def _replaced(old: str, new: str, value: Any) -> Any:
    return value.replace(old, new) if isinstance(value, str) else value


class _PatternRule(KyvernoRule, frozen=True, eq=False):
    is_first: bool = True

    @cached_property
    def _kinds(self) -> set[str]:
        kinds = {kind_parts(each)[2] if isinstance(each, str) else "*" for each in kinds_of(self.body.get("match"))}
        return {"*"} if not kinds or any(map(is_wildcard, kinds)) else kinds

    def may_match_kind(self, request: Request) -> bool:
        return not self._kinds.isdisjoint((request.kind, "*"))

    @cached_property
    def _is_about_changes(self) -> bool:
        return "operation" in self.text or "oldObject" in self.text

    def _verdicts(self, subject: Subject, old: Data | None, objects: Objects, gates: Sequence[Gate]) -> list[Verdict]:
        excuses_old = subject.operation == UPDATE and old is not None and self.allows_existing
        if subject.operation == DELETE and DELETE not in self.text:
            return []
        if excuses_old and old is subject.data and not self._is_about_changes:
            return []

        def is_new() -> bool:
            as_created = replace(subject, data=old or {}, operation=CREATE)
            found = self._verdicts(as_created, None, objects, ()) if excuses_old else []
            for each in (it for it in found if it.reason):
                raise NotRunError(each.reason or TOO_COSTLY)
            return not found

        def is_reached() -> bool:
            if self.spec.get("applyRules") == "One" and not self.is_first:
                raise NotRunError(msg("with {}, a rule before it may take its place", "applyRules: One"))
            conditions = value_at(self.spec, "webhookConfiguration", "matchConditions")
            return self._meets(conditions, subject, old, objects)

        def is_excepted() -> bool:
            whole = (each for each in self.exceptions if not each.get("podSecurity"))
            return some(partial(self._is_covered, subject, old, objects), whole)

        before = partial(subject.is_selected, self.body), partial(self._is_enforced, subject)
        return _gated(
            before, partial(self._run, subject, old, objects), [*gates, is_reached, lambda: not is_excepted(), is_new]
        )

    def _context(self, subject: Subject, old: Data | None, objects: Objects) -> Context:
        context = Context(subject.request, subject.data, subject.operation, old, objects, subject.budget)
        return context.with_entries(known_list(self.body, "context"), self.namespace)

    def _run(self, subject: Subject, old: Data | None, objects: Objects) -> list[Verdict]:
        context = self._context(subject, old, objects)
        try:
            return _gated(
                [lambda: context.met(known(self.body, "preconditions")) is not None],
                partial(self._validated, context, subject, old, objects),
                (),
            )
        except EvaluationError as error:
            fields = self._shown([field for field, _ in context.trace.read], subject)
            doubt = msg("some releases of Kyverno take such a variable for empty")
            return [] if self._ignores_errors else [Verdict(Outcome.FAILED, (), str(error), fields, doubt=doubt)]

    def _validated(self, context: Context, subject: Subject, old: Data | None, objects: Objects) -> list[Verdict]:
        if not (validate := known(self.body, "validate")):
            wildcards = [each for _, each in values_at(self.body, "verifyImages[].imageReferences[]")] or ["*"]
            images = [it["referenceWithTag"] for each in context.query("images").values() for it in each.values()]
            if any(fits(each, image, subject.budget) for each in wildcards for image in images):
                raise NotRunError(_NEEDS_REGISTRY)
            return []
        written = text_at(validate, "message")
        if wanted := known(validate, "podSecurity"):
            covering = (
                it for it in self.exceptions if it.get("podSecurity") and self._is_covered(subject, old, objects, it)
            )
            excluded = [control for each in covering for control in known_list(each, "podSecurity")]
            return pod_verdicts(wanted, excluded, subject.request, subject.data, subject.budget)
        if cel := mapping_at(known(validate, "cel")):
            expressions = [{"message": written} | mapping_at(each) for each in known_list(cel, "expressions")]
            spec = cel | {"validations": expressions, "matchConditions": self.body.get("celPreconditions")}
            verdicts = self._in_cel(spec, subject, old, objects)
            return [each for each in verdicts if each.outcome is Outcome.DENIED or not self._ignores_errors]
        if not (fault := Validator(self.namespace, self._ignores_errors).fault(validate, context, subject.data)):
            return []
        # The base's object may hold a Secret's value where the head's no longer does.
        is_plain = subject.request.is_plain and (old is None or old is subject.data)
        said = fault.context.message("; ".join(filter(None, (written, fault.said))), is_plain)
        return [Verdict(Outcome.DENIED, (), said or f"rule {self.name} failed", self._shown(fault.fields, subject))]

    def _shown(self, fields: Sequence[Field], subject: Subject) -> tuple[Field, ...]:
        kept = without_secrets(fields, subject.data, self.text, subject.budget)
        return tuple(sorted(kept, key=lambda each: each not in _IDENTITY))

    def _is_enforced(self, subject: Subject) -> bool:
        def applies(override: Any) -> bool:
            names, selector = known_list(override, "namespaces"), known(override, "namespaceSelector")
            is_named = not names or some(subject.is_in_namespace, names)
            return is_named and (not selector or subject.namespace_meets(selector))

        overrides, action = _actions(self.body, self.spec)
        subject.budget.spend(len(overrides))
        return known(next((value_at(it, "action") for it in overrides if applies(it)), action)) in _ENFORCE

    def _is_covered(self, subject: Subject, old: Data | None, objects: Objects, exception: Data) -> bool:
        subject.budget.spend(10)
        if not some(lambda each: fits(each, self.name, subject.budget), known_list(exception, "ruleNames")):
            return False
        try:
            context = self._context(subject, old, objects)
            return all_hold(
                lambda: subject.is_in(exception.get("match")),
                lambda: context.met(exception.get("conditions")) is not None,
            )
        except EvaluationError:
            raise NotRunError(msg("a condition of a PolicyException for it ends in an error")) from None


_ENFORCE = ("Enforce", "enforce")


def _actions(rule: Data, spec: Data) -> tuple[list[Any], Any]:
    """The overrides, and the action where none applies."""
    validate = rule.get("validate")
    overrides = list_at(validate, "failureActionOverrides") or list_at(spec, "validationFailureActionOverrides")
    of_images = [each for _, each in values_at(rule, "verifyImages[].failureAction")]
    stated = value_at(validate, "failureAction") or max(of_images, key=lambda each: each in _ENFORCE, default=None)
    return overrides, stated or spec.get("validationFailureAction")


def rules_of(policy: Data, namespace: str, exceptions: Sequence[Data]) -> Iterator[KyvernoRule]:
    """Those that may refuse a request, with those that Kyverno generates for workloads."""
    spec = mapping_at(policy, "spec")
    if text_at(policy, "kind").endswith("ValidatingPolicy"):
        return _of_cel_policy(text_at(policy, "kind"), spec, namespace, exceptions)
    return _of_pattern_policy(policy, spec, namespace, exceptions) if spec.get("admission") is not False else iter(())


def _of_cel_policy(kind: str, spec: Data, namespace: str, exceptions: Sequence[Data]) -> Iterator[KyvernoRule]:
    actions = spec.get("validationActions") or ["Deny"]
    is_on = value_at(spec, "evaluation", "admission", "enabled") is not False
    is_for_cluster = text_at(spec, "evaluation", "mode") in ("", "Kubernetes")
    if is_on and is_for_cluster and ("Deny" in list_at(actions) or holds_unknown(actions)):
        yield (rule := _CelPolicy("", ("spec",), spec, spec, namespace, exceptions, None, "Image" in kind))
        yield from (replace(rule, body=cel_spec_for(each, spec), origin=rule) for each in cel_controllers_of(spec))


def _of_pattern_policy(policy: Data, spec: Data, namespace: str, exceptions: Sequence[Data]) -> Iterator[KyvernoRule]:
    controllers = controllers_of(policy)
    for position, body in enumerate(map(mapping_at, list_at(spec, "rules"))):
        name = text_at(body, "name")
        may_enforce = any(it in _ENFORCE or isinstance(it, Unknown) for _, it in leaves(list(_actions(body, spec))))
        if may_enforce and (body.get("validate") or body.get("verifyImages")):
            field = ("spec", "rules", position)
            yield (rule := _PatternRule(name, field, body, spec, namespace, exceptions, None, position == 0))
            for each in (rule_for(it, body) for it in controllers if is_for_pods(body)):
                yield replace(rule, name=each["name"], body=each, origin=rule)
