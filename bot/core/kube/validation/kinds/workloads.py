"""The kinds that keep pods running."""

from __future__ import annotations

import re

from msgspec.structs import replace

from bot.core.kube.validation.basics import at_least, count_or_percent, formed, one_of
from bot.core.kube.validation.forms import DNS_LABEL
from bot.core.kube.validation.labels import label_selector, selects_template
from bot.core.kube.validation.part import Part, Violations, given
from bot.core.kube.validation.pods.spec import pod_template
from bot.core.kube.validation.pods.storage import claim_spec

_DEFAULT_PROGRESS_DEADLINE = 600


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
    yield from one_of(strategy, "Recreate", "RollingUpdate")
    if strategy.text == "Recreate" and rolling.is_present:
        yield given(strategy, rolling.forbidden("may not be specified when strategy `type` is 'Recreate'")).removable()
    elif strategy.text_or("RollingUpdate") == "RollingUpdate":
        unavailable, surge = rolling["maxUnavailable"], rolling["maxSurge"]
        yield from count_or_percent(unavailable)
        yield from count_or_percent(surge, capped=False)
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
    yield from one_of(strategy, "OnDelete", "RollingUpdate")
    if strategy.text_or("RollingUpdate") != "RollingUpdate":
        return
    unavailable, surge = rolling["maxUnavailable"], rolling["maxSurge"]
    if malformed := [*count_or_percent(unavailable), *count_or_percent(surge)]:
        yield from malformed
    elif _is_zero(unavailable) and (surge.is_absent or _is_zero(surge)):
        yield given(surge, unavailable.invalid("cannot be 0 when maxSurge is 0"))
    elif _is_above_zero(surge) and (unavailable.is_absent or _is_above_zero(unavailable)):
        yield given(unavailable, surge.invalid("may not be set when maxUnavailable is non-zero"))


def stateful_set(root: Part) -> Violations:
    spec = root["spec"]
    yield from _controller(spec)
    yield from at_least(0, spec["replicas"], spec["ordinals"]["start"])
    yield from one_of(spec["podManagementPolicy"], "OrderedReady", "Parallel")
    for policy in spec["persistentVolumeClaimRetentionPolicy"].present("whenDeleted", "whenScaled"):
        yield from one_of(policy, "Retain", "Delete")
    strategy, rolling = spec["updateStrategy"]["type"], spec["updateStrategy"]["rollingUpdate"]
    if strategy.text != "Recreate":  # behind a gate of the newest releases
        yield from one_of(strategy, "OnDelete", "RollingUpdate")
    if strategy.text == "OnDelete" and rolling.is_present:
        yield given(strategy, rolling.invalid("only allowed for updateStrategy 'RollingUpdate'")).removable()
    yield from at_least(0, rolling["partition"])
    # Older servers take such a StatefulSet, and then refuse its pods or claims.
    yield from (replace(each, since=(1, 34)) for each in _stateful_pods(spec))


def _stateful_pods(spec: Part) -> Violations:
    claims = spec["volumeClaimTemplates"]
    # Templates that cannot be read count as one whose name is unknown.
    claimed = [claim["metadata"]["name"] for claim in claims] or ([] if claims.is_empty else [claims["name"]])
    yield from formed(spec["serviceName"], DNS_LABEL)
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
    yield from (each.meaning("Always") for each in one_of(pod["restartPolicy"], "Always"))
    if (deadline := pod["activeDeadlineSeconds"]).is_present:
        yield deadline.forbidden("activeDeadlineSeconds is not supported for pods that keep running").removable()


def _is_zero(part: Part) -> bool:
    return part.number == 0 or bool(re.fullmatch("0+%", part.text))


def _is_above_zero(part: Part) -> bool:
    return bool(part.number or part.text) and not _is_zero(part)
