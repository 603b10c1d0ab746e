"""An HTTPS listener of a Gateway has no certificate.

The Gateway API asks for `tls` on an HTTPS listener, but the API server does not enforce that. It is a warning, since a
controller may take certificates from elsewhere. The classes of Google Cloud, AWS, Cloudflare, ngrok and Tailscale are
passed over.

Bad:

    # apps/gateway.yaml
    apiVersion: gateway.networking.k8s.io/v1
    kind: Gateway
    metadata: {name: public, namespace: default}
    spec:
      gatewayClassName: example
      listeners:
        - name: https
          port: 443
          protocol: HTTPS  # <- warning

Good:

    @@ apps/gateway.yaml
           protocol: HTTPS
    +      tls: {certificateRefs: [{name: wildcard}]}
"""

from __future__ import annotations

import re
from collections.abc import Iterator

from bot.core.flux.fleet import Cluster, Fleet
from bot.core.flux.objects import Object, shown
from bot.core.kube.selectors import is_known
from bot.core.message import msg
from bot.core.model.inventory import inventory_of
from bot.core.model.key import LOCAL, ObjectKey
from bot.core.model.routes import GATEWAY_API
from bot.core.rules.finding import Consequence, Finding
from bot.core.rules.rule import Rule
from bot.core.rules.traffic.support.findings import finding_at
from bot.core.rules.traffic.support.judged import judged
from bot.core.source.values import mapping_at, text_at, value_at, values_at


def check(cluster: Cluster, fleet: Fleet) -> Iterator[Finding]:
    for gateway in judged(cluster, GATEWAY_API, "Gateway"):
        for field, listener in values_at(gateway.data, "spec.listeners[]"):
            is_bare = value_at(listener, "protocol") == "HTTPS" and not value_at(listener, "tls")
            if is_bare and not _may_have_managed_certificates(gateway, cluster):
                name = shown(listener, "name")
                yield finding_at(
                    gateway,
                    (*field, "protocol"),
                    [],
                    msg("the listener {} of {} has no {}", name, gateway.title, "tls"),
                    fleet,
                    consequence=Consequence.MISTAKE,
                    field=name,
                    label=msg("this needs {} beside it", "tls"),
                    outcome=msg("with no certificate, the listener will serve nothing"),
                    help=msg("name a Secret under {}", "tls.certificateRefs"),
                )


def _may_have_managed_certificates(gateway: Object, cluster: Cluster) -> bool:
    name = value_at(gateway.data, "spec", "gatewayClassName")
    if not is_known(name):
        return True
    found = inventory_of(cluster).get(ObjectKey(LOCAL, GATEWAY_API, "GatewayClass", "", name))
    controller = text_at(found.data, "spec", "controllerName") if found else name
    is_mapped = "networking.gke.io/certmap" in mapping_at(gateway.data, "metadata", "annotations")
    return is_mapped or re.search(r"\b(gke|aws|amazon|alb|nlb|cloudflare|ngrok|tailscale)\b", controller) is not None


RULE = Rule("missing-certificate", msg("A listener cannot speak TLS without a certificate."), cluster=check)
