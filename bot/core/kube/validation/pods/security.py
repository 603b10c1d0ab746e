"""The security contexts of pods and containers."""

from __future__ import annotations

import re

from bot.core.kube.validation.basics import between, formed, never_blank, one_of, required, unique
from bot.core.kube.validation.forms import RELATIVE_PATH
from bot.core.kube.validation.part import Part, Violations, given

_HIGHEST_ID = 2**31 - 1
_SEGMENT = "[a-z0-9]([-_a-z0-9]*[a-z0-9])?"
_SYSCTL = f"({_SEGMENT}[./])*{_SEGMENT}"


def pod_security(pod: Part) -> Violations:
    context = pod["securityContext"]
    yield from _identity_and_profiles(context)
    yield from between(0, _HIGHEST_ID, context["fsGroup"], *context["supplementalGroups"])
    yield from never_blank(context["fsGroupChangePolicy"], "Always", "OnRootMismatch")
    names = [sysctl["name"] for sysctl in context["sysctls"]]
    yield from required(*names)
    yield from unique(names)
    for name in names:
        if name.text and (len(name.text) > 253 or not re.fullmatch(_SYSCTL, name.text)):
            yield name.invalid("must have at most 253 characters and match regex {}", f"^{_SYSCTL}$")
    if pod["shareProcessNamespace"].value is True and pod["hostPID"].value is True:
        refusal = pod["shareProcessNamespace"].invalid("ShareProcessNamespace and HostPID cannot both be enabled")
        yield given(pod["hostPID"], refusal)


def container_security(context: Part) -> Violations:
    yield from _identity_and_profiles(context)
    yield from one_of(context["procMount"], "Default", "Unmasked")
    if (escalation := context["allowPrivilegeEscalation"]).value is False:
        if context["privileged"].value is True:
            refusal = escalation.invalid("cannot set `allowPrivilegeEscalation` to false and `privileged` to true")
            yield given(context["privileged"], refusal)
        for capability in context["capabilities"]["add"]:
            if capability.text == "CAP_SYS_ADMIN":
                words = "cannot set `allowPrivilegeEscalation` to false and `capabilities.Add` CAP_SYS_ADMIN"
                yield given(escalation, capability.invalid(words))


def _identity_and_profiles(context: Part) -> Violations:
    yield from between(0, _HIGHEST_ID, *context.present("runAsUser", "runAsGroup"))
    for profile in context.present("seccompProfile", "appArmorProfile"):
        sort, file = profile["type"], profile["localhostProfile"]
        if sort.text != "OCI":  # behind a gate of the newest releases
            yield from one_of(sort, "Localhost", "RuntimeDefault", "Unconfined", needed=True)
        if sort.text == "Localhost" and file.is_absent:
            yield given(sort, file.missing("must be set when the type is Localhost"))
        elif sort.text in ("RuntimeDefault", "Unconfined") and file.is_present:
            yield given(sort, file.invalid("can only be set when the type is Localhost"))
        elif profile.name == "seccompProfile":
            yield from formed(file, RELATIVE_PATH)
