"""What Flux 2.10 adds to the CRDs, from its announcement and documentation. No installable package holds it yet."""

from __future__ import annotations

from copy import deepcopy

from bot.core.kube.schemas.shape import INCOMPLETE_SINCE, MEMBERS_SINCE, PRESERVES, SINCE, VARIANT
from bot.core.source.values import Data

_RELEASE = 10
_NOTIFICATION = "notification.toolkit.fluxcd.io"
_PROVIDERS = ("zoom", "incident.io", "mastodon")
_GONE_FROM_V1 = {"Alert": ("summary",), "Provider": ("interval", "proxy")}


def add_flux_2_10(schemas: Data) -> None:
    _promote_alerting(schemas)
    _add_inline_oci_chart(schemas)
    _extend_artifact_generator(schemas["source.extensions.fluxcd.io/v1beta1"]["ArtifactGenerator"])
    automation = _spec(schemas["image.toolkit.fluxcd.io/v1"]["ImageUpdateAutomation"])
    _add(automation, policyChangeDelay=automation["properties"]["interval"])


def _promote_alerting(schemas: Data) -> None:
    beta = schemas[f"{_NOTIFICATION}/v1beta3"]
    types = _spec(beta["Provider"])["properties"]["type"]
    types["enum"] += _PROVIDERS
    types[MEMBERS_SINCE] |= dict.fromkeys(_PROVIDERS, _RELEASE)
    for kind, gone in _GONE_FROM_V1.items():
        stable = schemas[f"{_NOTIFICATION}/v1"][kind] = deepcopy(beta[kind])
        for name in gone:
            del _spec(stable)["properties"][name]


def _add_inline_oci_chart(schemas: Data) -> None:
    """The CRD has the fields of both kinds side by side, and rules for which are required."""
    chart = _spec(schemas["helm.toolkit.fluxcd.io/v2"]["HelmRelease"])["properties"]["chart"]
    _add(chart, kind={"type": "string", "enum": ["HelmChart", "OCIRepository"]})
    own, source = _spec(chart), _spec(schemas["source.toolkit.fluxcd.io/v1"]["OCIRepository"])
    for ours, theirs in ((own, source), (own["properties"]["verify"], source["properties"]["verify"])):
        new = {name: node for name, node in theirs["properties"].items() if name not in ours["properties"]}
        _add(ours, **{name: {key: node[key] for key in node if key != "default"} for name, node in new.items()})
    chart[VARIANT] = {"kind": "OCIRepository", "spec": ["url"]}


def _extend_artifact_generator(generator: Data) -> None:
    generator[INCOMPLETE_SINCE] = _RELEASE
    spec, text = _spec(generator), {"type": "string"}
    _add(spec, serviceAccountName=text, managedNamespaces={"type": "object", PRESERVES: True})
    artifact = spec["properties"]["artifacts"]["items"]
    _add(artifact, namespace=text, inputsFrom=text)
    artifact["properties"]["name"]["maxLength"] = 1024
    _add(artifact["properties"]["copy"]["items"], optional={"type": "boolean"})


def _spec(node: Data) -> Data:
    spec: Data = node["properties"]["spec"]
    return spec


def _add(node: Data, **fields: Data) -> None:
    node["properties"] |= {name: deepcopy(field) | {SINCE: _RELEASE} for name, field in fields.items()}
