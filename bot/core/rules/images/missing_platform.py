"""A change brings an image that is not built for the nodes on which its pod may run.

It is an error if a `nodeSelector` or a required affinity binds the pod to architectures of which the image has none.
Otherwise preflux cannot see the nodes, and warns if the base's image had `amd64` or `arm64` and this one does not.
Another architecture counts if some pod of the cluster is bound to it. It needs a base and the network, as
`missing-image` does.

In this example `v1.0.0` and `v1.1.0` are built for `amd64` and `arm64`, and `v2.0.0` only for `amd64`.

Before:

    # apps/web.yaml
    apiVersion: v1
    kind: Pod
    metadata: {name: web, namespace: default}
    spec:
      nodeSelector: {kubernetes.io/arch: arm64}
      containers:
        - name: web
          image: registry.example.com/vendor/web:v1.0.0

Bad:

    @@ apps/web.yaml
    -      image: registry.example.com/vendor/web:v1.0.0
    +      image: registry.example.com/vendor/web:v2.0.0  # <- error

Good:

    @@ apps/web.yaml
    -      image: registry.example.com/vendor/web:v2.0.0
    +      image: registry.example.com/vendor/web:v1.1.0
"""

from __future__ import annotations

from collections.abc import Iterator

from msgspec.structs import replace

from bot.core.message import listing, msg
from bot.core.model.images import Pull
from bot.core.rules.finding import Finding, at_field
from bot.core.rules.images.pulls import may_be_rebuilt, pull_finding
from bot.core.rules.rule import Rule

_ALSO_RUNS = {"amd64": "386", "arm64": "arm"}


def check(pull: Pull) -> Iterator[Finding]:
    use = pull.use
    bound = sorted(f"{use.system}/{each}" for each in use.architectures)
    has_none = bool(bound and pull.platforms) and set(bound).isdisjoint(pull.platforms)
    if not (lacking := bound if has_none else pull.lost_platforms):
        return
    doubt = None
    if not has_none:
        doubt = msg("this matters only if the pod lands on such a node")
    elif any(f"{use.system}/{_ALSO_RUNS.get(each)}" in pull.platforms for each in use.architectures):
        doubt = msg("the nodes may be able to run its 32-bit build")
    elif pull.earlier and pull.earlier.architectures == use.architectures and not pull.lost_platforms:
        doubt = msg("nothing shows that the previous image is built for it, so the fault may be old")
    had = [msg("the previous image {} is", pull.earlier.text)] if pull.earlier and pull.lost_platforms else []
    found = pull_finding(
        pull,
        msg("{} is not built for {}", use.text, listing(lacking)),
        notes=(*had, msg("this one is built for {}", listing(pull.platforms))),
        help=msg("use an image that is built for {}, or run the pod on other nodes", listing(lacking)),
    )
    if pull.earlier and pull.earlier.name == use.name:  # the change only moves the pod
        key = "nodeSelector" if "/arch" in str(use.spec.get("nodeSelector")) else "affinity"
        found = replace(found, place=at_field(use.holder, (*(use.pod or ()), key), pull.change.after.fleet))
    yield found.doubted(doubt, may_be_rebuilt(pull))


RULE = Rule("missing-platform", msg("A node can run only an image that is built for its architecture."), image=check)
