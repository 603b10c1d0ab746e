"""A GitRepository or OCIRepository that something builds from asks for a branch, tag or digest that its host lacks.

It is an error only if the host answered for certain. It is a warning where the cluster has credentials for the source,
which may show more, and where a merge here may publish the revision: to a repository of the same name, or as an
artifact of the same owner. Offline, nothing is found.

In this example the repository has the tag `v1.2.0`.

Bad:

    # apps/operator.yaml
    apiVersion: source.toolkit.fluxcd.io/v1
    kind: GitRepository
    metadata: {name: operator, namespace: flux-system}
    spec: {interval: 1h, url: https://git.example.com/vendor/operator, ref: {tag: 1.2.0}}  # <- error
    ---
    apiVersion: kustomize.toolkit.fluxcd.io/v1
    kind: Kustomization
    metadata: {name: operator, namespace: flux-system}
    spec: {interval: 10m, prune: true, sourceRef: {kind: GitRepository, name: operator}}

Good:

    @@ apps/operator.yaml
    -spec: {interval: 1h, url: https://git.example.com/vendor/operator, ref: {tag: 1.2.0}}
    +spec: {interval: 1h, url: https://git.example.com/vendor/operator, ref: {tag: v1.2.0}}
"""

from __future__ import annotations

from collections.abc import Iterator

from bot.core.flux.artifact.absence import AbsentRevision
from bot.core.flux.fleet import Failure, Fleet
from bot.core.message import listing, msg
from bot.core.rules.finding import Consequence, Finding, at_field
from bot.core.rules.rule import Rule


def check(failure: Failure, fleet: Fleet) -> Iterator[Finding]:
    fault = failure.fault
    if not isinstance(fault, AbsentRevision):
        return
    source, offered = fault.object, fault.absent.offered
    yield Finding(
        Consequence.NOT_READY,
        msg("{} cannot be fetched: {}", source.title, fault.absent.reason),
        at_field(source, fault.field, fleet),
        failure.owner,
        source.id,
        fault.message,
        outcome=msg("{} will never become ready", source.title),
        notes=(msg("the host has {}", listing(offered)),) if offered else (),
        help=msg("name a version that exists, or publish this one before you merge"),
        suspended_by=(source,),
    ).doubted(fault.doubt)


RULE = Rule("missing-revision", msg("Flux deploys nothing from a source that it cannot fetch."), failure=check)
