"""A built-in kind lacks a field that the API server requires, although its schema calls it optional.

Examples are a container's image, a Job's restart policy, the names of a Service's ports once it has two, a claim's
size, and the keys that a Secret's type asks for.

A manifest may only add to an object that is made outside Git. So it is a warning for one that is marked
`kustomize.toolkit.fluxcd.io/prune: disabled` and for the usual add-ons in kube-system, and nothing is said of one that
is marked `kustomize.toolkit.fluxcd.io/ssa: merge`.

Bad:

    # apps/job.yaml
    apiVersion: batch/v1
    kind: Job
    metadata:
      name: migrate
      namespace: default
    spec:
      template:
        spec:
          containers:
            - name: migrate
              image: example.com/migrate:1

Good:

    # apps/job.yaml
    apiVersion: batch/v1
    kind: Job
    metadata:
      name: migrate
      namespace: default
    spec:
      template:
        spec:
          restartPolicy: Never
          containers:
            - name: migrate
              image: example.com/migrate:1
"""

from __future__ import annotations

from collections.abc import Iterator

from bot.core.flux.fleet import Cluster, Fleet
from bot.core.flux.objects import Object
from bot.core.kube.violation import ErrorType, Topic
from bot.core.message import msg
from bot.core.rules.finding import Finding
from bot.core.rules.rule import Rule
from bot.core.rules.server.support.findings import finding_of, once_per_place
from bot.core.rules.server.support.standing import standing


def check(rendered: Object, cluster: Cluster, fleet: Fleet) -> Iterator[Finding]:
    found = [each for each in standing(Topic.OTHER, rendered, cluster, fleet) if each.type is ErrorType.REQUIRED]
    return once_per_place(finding_of(each, rendered, fleet) for each in found)


RULE = Rule("missing-value", msg("The API server requires more fields than the schemas say."), object=check)
