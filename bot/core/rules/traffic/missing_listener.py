"""A route or a policy names a listener that its Gateway does not have.

The `sectionName` and the `port` of a reference must both fit one listener. It is an error for a route that has no other
parent, and a warning for any other route or for a policy. The Gateway must be in Git or a chart. Where a policy
targets a route, its `sectionName` must be the name of a rule. This follows the Gateway API's specification.

Bad:

    # apps/gateway.yaml
    apiVersion: gateway.networking.k8s.io/v1
    kind: Gateway
    metadata: {name: public, namespace: default}
    spec:
      gatewayClassName: example
      listeners: [{name: web, port: 80, protocol: HTTP}]

    # apps/route.yaml
    apiVersion: gateway.networking.k8s.io/v1
    kind: HTTPRoute
    metadata: {name: shop, namespace: default}
    spec:
      parentRefs:
        - name: public
          sectionName: http  # <- error, fixable

Good:

    @@ apps/route.yaml
    -      sectionName: http
    +      sectionName: web
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from posixpath import commonprefix

from bot.core.fixes.fix import Fix
from bot.core.flux.fleet import Cluster, Fleet
from bot.core.flux.objects import shown
from bot.core.kube.selectors import is_known
from bot.core.message import listing, msg
from bot.core.model.routes import GATEWAY_API, ROUTES
from bot.core.rules.finding import Consequence, Finding
from bot.core.rules.rule import Rule
from bot.core.rules.traffic.support.base import in_base
from bot.core.rules.traffic.support.findings import finding_at, write
from bot.core.rules.traffic.support.judged import exact_copies, target_key
from bot.core.rules.traffic.support.listeners import Attachment, attachments, listeners_of, may_equal, parent_refs
from bot.core.source.values import list_at, text_at, value_at
from bot.core.suggest import is_typo, nearest

_PROTOCOLS = {"http": "HTTP", "web": "HTTP", "80": "HTTP", "https": "HTTPS", "websecure": "HTTPS", "443": "HTTPS"}
"""What a listener's name or port tells of its protocol."""


def check(cluster: Cluster, fleet: Fleet, base: Fleet | None) -> Iterator[Finding]:
    yield from _missing_rules(cluster, fleet)
    for each in attachments(cluster):
        if each.chosen("sectionName", "port"):
            continue
        key = "port" if each.chosen("sectionName") else "sectionName"
        user, gateway, written = each.user, each.gateways[0], str(each.reference[key])
        wanted = msg("on port {}", written) if key == "port" else msg("named {}", written)
        if key == "port" and (section := text_at(each.reference, "sectionName")):
            wanted = msg("named {} {}", section, wanted)
        # A Gateway may have dozens of listeners and the note shows only a few, so the most similar names come first.
        listeners = sorted(each.listeners, key=lambda it: -len(commonprefix([written, shown(it, "name")])))
        yield finding_at(
            user,
            (*each.field, key),
            each.gateways,
            msg("{} attaches to a listener {}, which {} lacks", user.title, wanted, gateway.title),
            fleet,
            consequence=each.consequence,
            field=f"{gateway.name}:{written}",
            outcome=msg("{} will ignore {}", gateway.title, user.title),
            notes=(
                msg(
                    "its listeners are {}", listing(f"{shown(it, 'name')} ({value_at(it, 'port')})" for it in listeners)
                ),
            ),
            help=msg("name one of those listeners, or add this one to {}", gateway.title),
            fixes=partial(_fixes, each, key, fleet, base),
        )


def _missing_rules(cluster: Cluster, fleet: Fleet) -> Iterator[Finding]:
    for policy, field, target in parent_refs(cluster):
        if target.get("kind") not in ROUTES or not is_known(written := target.get("sectionName")):
            continue
        routes = exact_copies(target_key(policy, target, GATEWAY_API, target["kind"]), cluster)
        names = [value_at(rule, "name") or "" for each in routes for rule in list_at(each.data, "spec", "rules")]
        if names and not any(may_equal(each, written) for each in names):
            at_name, near = (*field, "sectionName"), nearest(str(written), filter(is_known, names))
            yield finding_at(
                policy,
                at_name,
                routes,
                msg("{} attaches to a rule named {}, which {} lacks", policy.title, str(written), routes[0].title),
                fleet,
                consequence=Consequence.MISTAKE,
                field=f"{routes[0].name}:{written}",
                outcome=msg("{} will have no effect", policy.title),
                help=msg("name a rule of {}, or remove {}", routes[0].title, "sectionName"),
                fixes=partial(write, policy, at_name, near[0], fleet) if len(near) == 1 else (),
            )


def _fixes(attachment: Attachment, key: str, fleet: Fleet, base: Fleet | None) -> tuple[Fix, ...]:
    written, own_key = attachment.reference[key], "port" if key == "port" else "name"
    listeners = attachment.chosen("sectionName" if key == "port" else "port")
    earlier = listeners_of(in_base(attachment.gateways, fleet, base))
    # A listener is still the same one if only its name, or only its port, changed.
    kept = ("name",) if key == "port" else ("port", "protocol", "hostname")
    was = [[value_at(each, it) for it in kept] for each in earlier if value_at(each, own_key) == written]
    renamed = [each for each in listeners if [value_at(each, it) for it in kept] in was]
    # A fix must not switch a route between HTTP and HTTPS, nor replace a removed listener with one that the base
    # already had.
    protocol = _PROTOCOLS.get(str(written))
    listeners = [it for it in listeners if protocol in (None, value_at(it, "protocol")) and not (was and it in earlier)]
    for likely in (
        renamed,
        [each for each in listeners if is_typo(str(written), text_at(each, "name"))],
        listeners,
    ):
        if likely:
            meant = value_at(likely[0], own_key)
            is_sure = len(likely) == 1 and type(meant) is type(written)
            return write(attachment.user, (*attachment.field, key), meant, fleet) if is_sure else ()
    return ()


RULE = Rule(
    "missing-listener", msg("A Gateway ignores what attaches to a listener that it lacks."), cluster_with_base=check
)
