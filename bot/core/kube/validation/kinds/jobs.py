"""Jobs and CronJobs."""

from __future__ import annotations

from msgspec.structs import replace

from bot.core.kube.validation.basics import at_least, exactly_one, formed, never_blank, one_of, required, unique
from bot.core.kube.validation.forms import QUALIFIED_NAME
from bot.core.kube.validation.kinds.schedules import timing
from bot.core.kube.validation.labels import label_selector, selects_template
from bot.core.kube.validation.part import Part, Violations, given
from bot.core.kube.validation.pods.containers import all_containers
from bot.core.kube.validation.pods.spec import pod_template
from bot.core.message import msg

_COUNTS = ("parallelism", "completions", "activeDeadlineSeconds", "backoffLimit", "ttlSecondsAfterFinished")


def job(root: Part) -> Violations:
    spec = root["spec"]
    selector, manual = spec["selector"], spec["manualSelector"]
    yield from _job_spec(spec)
    if manual.value is True:
        yield from required(selector) if selector.is_absent else label_selector(selector)
        yield from selects_template(selector, spec["template"]["metadata"]["labels"])
    elif manual.is_off and selector["matchLabels"].is_filled:
        refusal = given(manual, selector.invalid("`selector` not auto-generated")).removable()
        is_copied = any("controller-uid" in key.text for key, _ in selector["matchLabels"].entries())
        is_generated = all(key.text.endswith("job-name") for key, _ in selector["matchLabels"].entries())
        if is_copied:
            yield refusal.doubted(msg("it applies only while the Job that it was copied from exists"))
        elif not is_generated:
            yield refusal


def cron_job(root: Part) -> Violations:
    spec = root["spec"]
    template = spec["jobTemplate"]["spec"]
    yield from timing(spec["schedule"], spec["timeZone"])
    yield from one_of(spec["concurrencyPolicy"], "Allow", "Forbid", "Replace")
    yield from at_least(
        0, *spec.present("startingDeadlineSeconds", "successfulJobsHistoryLimit", "failedJobsHistoryLimit")
    )
    yield from _job_spec(template)
    if template["selector"].is_present:
        yield template["selector"].invalid("`selector` will be auto-generated").removable()
    if template["manualSelector"].value is True:
        yield template["manualSelector"].invalid("a CronJob's selector is always generated").removable()


def _job_spec(spec: Part) -> Violations:
    yield from pod_template(spec["template"])
    yield from at_least(0, *spec.present(*_COUNTS))
    mode, restart = spec["completionMode"], spec["template"]["spec"]["restartPolicy"]
    yield from never_blank(mode, "NonIndexed", "Indexed")
    yield from never_blank(spec["podReplacementPolicy"], "Failed", "TerminatingOrFailed")
    # A Job, unlike a CronJob's template, gets one completion if it sets neither.
    is_defaulted = spec.field == ("spec",) and not spec["parallelism"].is_present
    if mode.text == "Indexed" and spec["completions"].is_absent and not is_defaulted:
        yield given(mode, spec["completions"].missing("when completion mode is Indexed"))
    if restart.is_empty:
        yield restart.missing('valid values: "OnFailure", "Never"').meaning("Never")
    yield from (each if each.remedies else each.meaning("OnFailure") for each in one_of(restart, "OnFailure", "Never"))
    for policy in spec.present("podFailurePolicy"):
        if restart.text == "OnFailure":
            yield given(policy, restart.invalid('only "Never" is supported when podFailurePolicy is specified'))
        for rule in policy["rules"]:
            yield from _failure_rule(rule, spec["template"]["spec"])


def _failure_rule(rule: Part, pod: Part) -> Violations:
    yield from one_of(rule["action"], "Count", "FailIndex", "FailJob", "Ignore", needed=True)
    if rule["onPodConditions"].is_empty or rule["onPodConditions"].is_filled:
        none = "specifying one of OnExitCodes and OnPodConditions is required"
        both = "specifying both OnExitCodes and OnPodConditions is not supported"
        names = ("onExitCodes",) if rule["onPodConditions"].is_empty else ("onExitCodes", "onPodConditions")
        yield from exactly_one(rule, names, none, both)
    for codes in rule.present("onExitCodes"):
        yield from one_of(codes["operator"], "In", "NotIn", needed=True)
        yield from required(codes["values"])
        yield from unique(codes["values"])
        numbers = [code.number for code in codes["values"] if code.number is not None]
        if numbers != sorted(numbers):
            yield codes["values"].invalid("must be ordered")
        if codes["operator"].text == "In":
            yield from (
                code.invalid("must not be 0 for the In operator") for code in codes["values"] if code.number == 0
            )
        names_in_pod = [each["name"].text for each in all_containers(pod)]
        name = codes["containerName"]
        if name.text and names_in_pod and all(names_in_pod) and name.text not in names_in_pod:
            refusal = name.invalid("must be one of the container or initContainer names in the pod template")
            yield replace(refusal, lacks=pod["containers"].field)
    for condition in rule["onPodConditions"]:
        yield from formed(condition["type"], QUALIFIED_NAME, needed=True)
        yield from one_of(condition["status"], "False", "True", "Unknown")
