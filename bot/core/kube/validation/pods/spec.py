"""A pod's spec, alone or in a template."""

from __future__ import annotations

from collections.abc import Sequence

from bot.core.kube.validation.basics import between, formed, never_blank, one_of, required, unique
from bot.core.kube.validation.forms import DNS_LABEL, IP, QUALIFIED_NAME, SUBDOMAIN
from bot.core.kube.validation.metadata import template_metadata
from bot.core.kube.validation.part import Part, Violations, given
from bot.core.kube.validation.pods.containers import all_containers, containers, pod_security
from bot.core.kube.validation.pods.scheduling import scheduling
from bot.core.kube.validation.pods.volumes import mounts, volumes


def pod(root: Part) -> Violations:
    spec = root["spec"]
    yield from _pod_spec(spec, [])
    yield from one_of(spec["restartPolicy"], "Always", "OnFailure", "Never")
    for container in all_containers(spec):
        if (image := container["image"]).text != image.text.strip():
            yield image.invalid("must not have leading or trailing whitespace").meaning(image.text.strip())


def pod_template(template: Part, claimed: Sequence[Part] = ()) -> Violations:
    """The restart policy is left to the kind that holds the template."""
    yield from template_metadata(template["metadata"])
    yield from _pod_spec(template["spec"], list(claimed))


def _pod_spec(spec: Part, claimed: list[Part]) -> Violations:
    yield from containers(spec)
    # A claim template replaces the volume of its name.
    replaced = {name.text for name in claimed if name.text}
    yield from volumes([volume for volume in spec["volumes"] if volume["name"].text not in replaced])
    yield from mounts(spec, claimed)
    yield from scheduling(spec)
    yield from pod_security(spec)
    yield from _name_resolution(spec)
    account = spec["serviceAccount" if spec["serviceAccountName"].is_empty else "serviceAccountName"]
    for name in (account, *spec.present("nodeName", "priorityClassName", "runtimeClassName")):
        yield from formed(name, SUBDOMAIN)
    yield from between(1, 2**31 - 1, spec["activeDeadlineSeconds"])
    yield from never_blank(spec["preemptionPolicy"], "Never", "PreemptLowerPriority")
    for system in spec.present("os"):
        yield from one_of(system["name"], "linux", "windows", needed=True)
    for gate in spec["readinessGates"]:
        yield from formed(gate["conditionType"], QUALIFIED_NAME, needed=True)
    for gate in spec["schedulingGates"]:
        yield from formed(gate["name"], QUALIFIED_NAME, needed=True)
    yield from unique(gate["name"] for gate in spec["schedulingGates"])
    if (debuggers := spec["ephemeralContainers"]).is_filled:
        yield debuggers.forbidden("ephemeral containers cannot be set on create or in a pod template")


def _name_resolution(spec: Part) -> Violations:
    policy, servers = spec["dnsPolicy"], spec["dnsConfig"]["nameservers"]
    yield from formed(spec["hostname"], DNS_LABEL)
    yield from formed(spec["subdomain"], DNS_LABEL)
    yield from one_of(policy, "ClusterFirstWithHostNet", "ClusterFirst", "Default", "None")
    if policy.text == "None" and servers.is_empty:
        yield given(servers, policy.invalid("must provide at least one DNS nameserver when `dnsPolicy` is None"))
    if len(list(servers)) > 3:
        yield servers.invalid("must not have more than 3 nameservers")
    for server in servers:
        yield from formed(server, IP, needed=True)
    for search in spec["dnsConfig"]["searches"]:
        # Newer releases take underscores, and a lone dot.
        if search.text != "." and not SUBDOMAIN.fits(search.text.removesuffix(".").replace("_", "a")):
            yield from formed(search, SUBDOMAIN, needed=True)
    yield from required(*(option["name"] for option in spec["dnsConfig"]["options"]))
    for alias in spec["hostAliases"]:
        yield from formed(alias["ip"], IP, needed=True)
        for hostname in alias["hostnames"]:
            yield from formed(hostname, SUBDOMAIN, needed=True)
