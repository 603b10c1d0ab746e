"""A container's probes and lifecycle hooks."""

from __future__ import annotations

from bot.core.kube.validation.basics import (
    at_least,
    exactly_one,
    formed,
    one_of,
    port_number,
    port_or_name,
    required,
)
from bot.core.kube.validation.forms import HEADER_NAME
from bot.core.kube.validation.part import Part, Violations, given

_DEFAULT_GRACE = 30
_COUNTS = ("initialDelaySeconds", "timeoutSeconds", "periodSeconds", "successThreshold", "failureThreshold")


def probes_and_hooks(container: Part, pod_grace: Part) -> Violations:
    for probe in container.present("livenessProbe", "readinessProbe", "startupProbe"):
        yield from _handler(probe, "grpc")
        yield from at_least(0, *probe.present(*_COUNTS))
        grace, successes = probe["terminationGracePeriodSeconds"], probe["successThreshold"]
        if probe.name != "readinessProbe":
            yield from at_least(1, grace)
            if (successes.number or 1) > 1:
                yield successes.invalid("must be 1").meaning(1)
        elif grace.is_present:
            yield grace.invalid("must not be set for readinessProbes").removable()
    for hook in container["lifecycle"].present("postStart", "preStop"):
        yield from _handler(hook, "sleep")
        seconds, longest = hook["sleep"]["seconds"], _DEFAULT_GRACE if pod_grace.is_absent else pod_grace.number
        if longest is not None and 0 <= longest < (seconds.number or 0):
            yield given(pod_grace, seconds.invalid("must be less than terminationGracePeriodSeconds ({})", longest))


def _handler(handler: Part, own_type: str) -> Violations:
    types = ("exec", "httpGet", "tcpSocket", own_type)
    yield from exactly_one(handler, types, "must specify a handler type", "may not specify more than 1 handler type")
    for action in handler.present(*types)[:1]:
        if action.name == "exec":
            yield from required(action["command"])
        elif action.name == "grpc":
            yield from port_number(action["port"], needed=True)
        elif action.name == "sleep":
            yield from at_least(0, action["seconds"])
        else:
            yield from port_or_name(action["port"], needed=True)
        if action.name == "httpGet":
            yield from one_of(action["scheme"], "HTTP", "HTTPS")
            for header in action["httpHeaders"]:
                yield from formed(header["name"], HEADER_NAME, needed=True)
