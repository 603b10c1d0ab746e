"""The kinds that run pods, from Deployments to CronJobs, and the autoscalers that set their number."""

from __future__ import annotations

import re

from msgspec.structs import replace

from bot.core.kube.validation.forms import DNS_LABEL, PATH_SEGMENT, QUALIFIED_NAME
from bot.core.kube.validation.kinds.schedules import timing
from bot.core.kube.validation.metadata import label_selector, selects_template
from bot.core.kube.validation.part import Part, Violations, at_least, between, formed, given, required, unique
from bot.core.kube.validation.pods.containers import all_containers
from bot.core.kube.validation.pods.spec import pod_template
from bot.core.kube.validation.pods.volumes import claim_spec
from bot.core.kube.validation.quantities import CONTAINER_RESOURCES, positive, resource_name
from bot.core.message import msg

_DEFAULT_PROGRESS_DEADLINE = 600
_HISTORY_LIMITS = ("successfulJobsHistoryLimit", "failedJobsHistoryLimit")
_COUNTS = ("parallelism", "completions", "activeDeadlineSeconds", "backoffLimit", "ttlSecondsAfterFinished")
_TYPES = ("ContainerResource", "External", "Object", "Pods", "Resource")
_SOURCES = {type_: type_[0].lower() + type_[1:] for type_ in _TYPES}


def replica_set(root: Part) -> Violations:
    spec = root["spec"]
    yield from _controller(spec)
    yield from at_least(0, spec["replicas"])
    yield from pod_template(spec["template"])


def deployment(root: Part) -> Violations:
    spec = root["spec"]
    yield from replica_set(root)
    yield from at_least(0, spec["revisionHistoryLimit"])
    strategy, rolling = spec["strategy"]["type"], spec["strategy"]["rollingUpdate"]
    if strategy.text == "Recreate" and rolling.is_present:
        yield given(strategy, rolling.forbidden("may not be specified when strategy `type` is 'Recreate'")).removable()
    elif strategy.text_or("RollingUpdate") == "RollingUpdate":
        unavailable, surge = rolling["maxUnavailable"], rolling["maxSurge"]
        yield from unavailable.count_or_percent()
        yield from surge.count_or_percent(capped=False)
        if _is_zero(unavailable) and _is_zero(surge):
            yield given(surge, unavailable.invalid("may not be 0 when `maxSurge` is 0"))
    deadline, ready = spec["progressDeadlineSeconds"], spec["minReadySeconds"]
    if deadline.number is not None and deadline.number <= (ready.number or 0):
        yield replace(deadline.invalid("must be greater than minReadySeconds"), rival=ready.field)
    elif deadline.is_absent and (ready.number or 0) >= _DEFAULT_PROGRESS_DEADLINE:
        words = "progressDeadlineSeconds, which is 600 by default, must be greater than minReadySeconds"
        yield given(deadline, ready.invalid(words))


def daemon_set(root: Part) -> Violations:
    spec = root["spec"]
    yield from _controller(spec)
    yield from pod_template(spec["template"])
    yield from at_least(0, spec["revisionHistoryLimit"])
    strategy, rolling = spec["updateStrategy"]["type"], spec["updateStrategy"]["rollingUpdate"]
    if strategy.text_or("RollingUpdate") != "RollingUpdate":
        return
    unavailable, surge = rolling["maxUnavailable"], rolling["maxSurge"]
    if malformed := [*unavailable.count_or_percent(), *surge.count_or_percent()]:
        yield from malformed
    elif _is_zero(unavailable) and (surge.is_absent or _is_zero(surge)):
        yield given(surge, unavailable.invalid("cannot be 0 when maxSurge is 0"))
    elif _is_above_zero(surge) and (unavailable.is_absent or _is_above_zero(unavailable)):
        yield given(unavailable, surge.invalid("may not be set when maxUnavailable is non-zero"))


def stateful_set(root: Part) -> Violations:
    spec = root["spec"]
    yield from _controller(spec)
    yield from at_least(0, spec["replicas"], spec["ordinals"]["start"])
    for policy in spec["persistentVolumeClaimRetentionPolicy"].present("whenDeleted", "whenScaled"):
        yield from policy.one_of("Retain", "Delete")
    strategy, rolling = spec["updateStrategy"]["type"], spec["updateStrategy"]["rollingUpdate"]
    if strategy.text == "OnDelete" and rolling.is_present:
        yield given(strategy, rolling.invalid("only allowed for updateStrategy 'RollingUpdate'")).removable()
    yield from at_least(0, rolling["partition"])
    # Older servers take such a StatefulSet, and then refuse its pods or claims.
    yield from (replace(each, since=(1, 34)) for each in _stateful_pods(spec))


def _stateful_pods(spec: Part) -> Violations:
    claims = spec["volumeClaimTemplates"]
    # Templates that cannot be read count as one whose name is unknown.
    claimed = [claim["metadata"]["name"] for claim in claims] or ([] if claims.is_empty else [claims["name"]])
    yield from formed(DNS_LABEL, spec["serviceName"])
    yield from pod_template(spec["template"], claimed)
    for claim in claims:
        yield from claim_spec(claim["spec"])


def _controller(spec: Part) -> Violations:
    selector, pod = spec["selector"], spec["template"]["spec"]
    if selector.is_absent:
        yield selector.missing()
    elif selector["matchLabels"].is_empty and selector["matchExpressions"].is_empty:
        yield selector["matchLabels"].missing("empty selector is invalid")
    yield from label_selector(selector)
    yield from selects_template(selector, spec["template"]["metadata"]["labels"])
    yield from at_least(0, spec["minReadySeconds"])
    yield from (each.meaning("Always") for each in pod["restartPolicy"].one_of("Always"))
    if (deadline := pod["activeDeadlineSeconds"]).is_present:
        yield deadline.forbidden("activeDeadlineSeconds is not supported for pods that keep running").removable()


def _is_zero(part: Part) -> bool:
    return part.number == 0 or bool(re.fullmatch("0+%", part.text))


def _is_above_zero(part: Part) -> bool:
    return bool(part.number or part.text) and not _is_zero(part)


def job(root: Part) -> Violations:
    spec = root["spec"]
    selector, manual = spec["selector"], spec["manualSelector"]
    yield from _job_spec(spec)
    if manual.value is True:
        yield from required(selector) if selector.is_absent else label_selector(selector)
        yield from selects_template(selector, spec["template"]["metadata"]["labels"])
    elif manual.is_off and selector["matchLabels"].is_filled:
        violation = given(manual, selector.invalid("`selector` not auto-generated")).removable()
        is_copied = any("controller-uid" in key.text for key, _ in selector["matchLabels"].entries())
        is_generated = all(key.text.endswith("job-name") for key, _ in selector["matchLabels"].entries())
        if is_copied:
            yield violation.doubted(msg("it applies only while the Job that it was copied from exists"))
        elif not is_generated:
            yield violation


def cron_job(root: Part) -> Violations:
    spec = root["spec"]
    template = spec["jobTemplate"]["spec"]
    yield from timing(spec["schedule"], spec["timeZone"])
    yield from at_least(0, *spec.present("startingDeadlineSeconds", *_HISTORY_LIMITS))
    yield from _job_spec(template)
    if template["selector"].is_present:
        yield template["selector"].invalid("`selector` will be auto-generated").removable()
    if template["manualSelector"].value is True:
        yield template["manualSelector"].invalid("a CronJob's selector is always generated").removable()


def _job_spec(spec: Part) -> Violations:
    yield from pod_template(spec["template"])
    yield from at_least(0, *spec.present(*_COUNTS))
    mode, restart = spec["completionMode"], spec["template"]["spec"]["restartPolicy"]
    yield from spec["podReplacementPolicy"].never_blank("Failed", "TerminatingOrFailed")
    # A Job, unlike a CronJob's template, gets one completion if it sets neither.
    is_defaulted = spec.field == ("spec",) and not spec["parallelism"].is_present
    if mode.text == "Indexed" and spec["completions"].is_absent and not is_defaulted:
        yield given(mode, spec["completions"].missing("when completion mode is Indexed"))
    if restart.is_empty:
        yield restart.missing('valid values: "OnFailure", "Never"').meaning("Never")
    yield from (each if each.remedies else each.meaning("OnFailure") for each in restart.one_of("OnFailure", "Never"))
    for policy in spec.present("podFailurePolicy"):
        if restart.text == "OnFailure":
            yield given(policy, restart.invalid('only "Never" is supported when podFailurePolicy is specified'))
        for rule in policy["rules"]:
            yield from _failure_rule(rule, spec["template"]["spec"])


def _failure_rule(rule: Part, pod: Part) -> Violations:
    yield from required(rule["action"])
    if rule["onPodConditions"].is_empty or rule["onPodConditions"].is_filled:
        none = "specifying one of OnExitCodes and OnPodConditions is required"
        both = "specifying both OnExitCodes and OnPodConditions is not supported"
        names = ("onExitCodes",) if rule["onPodConditions"].is_empty else ("onExitCodes", "onPodConditions")
        yield from rule.exactly_one(names, none, both)
    for codes in rule.present("onExitCodes"):
        yield from required(codes["operator"], codes["values"])
        yield from unique(codes["values"])
        numbers = [code.number for code in codes["values"] if code.number is not None]
        if numbers != sorted(numbers):
            yield codes["values"].invalid("must be ordered")
        for code in codes["values"]:
            if code.number == 0 and codes["operator"].text == "In":
                yield code.invalid("must not be 0 for the In operator")
        names_in_pod = [each["name"].text for each in all_containers(pod)]
        name = codes["containerName"]
        if name.text and names_in_pod and all(names_in_pod) and name.text not in names_in_pod:
            violation = name.invalid("must be one of the container or initContainer names in the pod template")
            yield replace(violation, lacks=pod["containers"].field)
    for condition in rule["onPodConditions"]:
        yield from formed(QUALIFIED_NAME, condition["type"], needed=True)
        yield from condition["status"].one_of("False", "True", "Unknown")


def autoscaler_v1(root: Part) -> Violations:
    spec = root["spec"]
    yield from _target_and_bounds(spec)
    yield from at_least(1, spec["targetCPUUtilizationPercentage"])
    if root["metadata"]["annotations"]["autoscaling.alpha.kubernetes.io/metrics"].is_absent:
        yield from at_least(1, spec["minReplicas"])


def autoscaler_v2(root: Part) -> Violations:
    spec = root["spec"]
    yield from _target_and_bounds(spec)
    yield from _scales_to_zero(spec)
    for metric in spec["metrics"]:
        yield from _metric(metric)
    for rules in spec["behavior"].present("scaleUp", "scaleDown"):
        yield from between(0, 3600, rules["stabilizationWindowSeconds"])
        yield from rules["selectPolicy"].never_blank("Disabled", "Max", "Min")
        for policy in rules["policies"]:
            yield from policy["type"].one_of("Percent", "Pods", needed=True)
            yield from required(policy["value"], policy["periodSeconds"])
            yield from at_least(1, policy["value"])
            yield from between(1, 1800, policy["periodSeconds"])


def _target_and_bounds(spec: Part) -> Violations:
    least, most, target = spec["minReplicas"], spec["maxReplicas"], spec["scaleTargetRef"]
    yield from formed(PATH_SEGMENT, target["kind"], target["name"], needed=True)
    version = target["apiVersion"].text_or("")
    if target["kind"].text not in ("", "ReplicationController") and version is not None and "/" not in version:
        violation = target["apiVersion"].invalid("apiVersion must specify API group")
        yield violation.doubted(msg("Kubernetes refuses it from 1.34 on, and only in a new autoscaler"))
    yield from required(most)
    yield from at_least(1, most)
    yield from at_least(0, least)
    if least.number and most.number and 0 < most.number < least.number:
        yield given(least, most.invalid("must be greater than or equal to `minReplicas`"))


def _scales_to_zero(spec: Part) -> Violations:
    least, metrics = spec["minReplicas"], spec["metrics"]
    if least.number != 0:
        return
    types = {metric["type"].text for metric in metrics} or ({"Resource"} if metrics.is_empty else {""})
    if types <= {"Resource", "ContainerResource", "Pods"}:
        violation = least.invalid("must be greater than or equal to 1, unless there is an Object or External metric")
        yield replace(violation, lacks=metrics.field)
    else:
        yield least.invalid("must be greater than or equal to 1").allowed_from(37, "HPAScaleToZero")


def _metric(metric: Part) -> Violations:
    type_ = metric["type"]
    yield from type_.one_of(*_SOURCES, needed=True)
    if type_.text not in _SOURCES:
        return
    source = metric[_SOURCES[type_.text]]
    if source.is_absent:
        yield given(type_, source.missing("must populate information for the given metric source"))
        return
    sources = list(dict.fromkeys([source.name, *_SOURCES.values()]))
    yield from metric.at_most_one(sources, "must populate the given metric source only")
    if type_.text.endswith("Resource"):
        yield from required(source["name"])
    else:
        yield from formed(PATH_SEGMENT, source["metric"]["name"], needed=True)
    if type_.text == "ContainerResource":
        yield from formed(DNS_LABEL, source["container"], needed=True)
        yield from resource_name(source["name"], CONTAINER_RESOURCES)
    if type_.text == "Object":
        described = source["describedObject"]
        yield from formed(PATH_SEGMENT, described["kind"], described["name"], needed=True)
    yield from _target(source["target"], type_.text)


def _target(target: Part, type_: str) -> Violations:
    yield from target["type"].one_of("Utilization", "Value", "AverageValue", needed=True)
    yield from positive(target["value"], target["averageValue"])
    yield from at_least(1, target["averageUtilization"])
    goals = ["averageValue"]
    if type_ != "Pods":
        goals.insert(0, "averageUtilization" if type_.endswith("Resource") else "value")
    if all(target[name].is_absent for name in goals):
        yield target["averageValue" if target["type"].text == "AverageValue" else goals[0]].missing("must set a target")
    elif type_ != "Object":
        yield from target.at_most_one(goals, "may not set two targets for one metric")
