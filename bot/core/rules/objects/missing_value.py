"""An object lacks a field that the Kubernetes API server requires, such as a container's image.

The schema calls these optional. Others are a Job's restart policy, the names of a Service's ports once it has two,
a claim's size, and the keys that a Secret's type asks for.

A manifest may only add to an object that is made elsewhere. So it is a warning for one that a chart makes too, for one
that is marked `kustomize.toolkit.fluxcd.io/prune: disabled` and for the usual add-ons in kube-system. Nothing is said
of one that is marked `kustomize.toolkit.fluxcd.io/ssa: merge`.

Bad:

    # apps/job.yaml
    apiVersion: batch/v1
    kind: Job
    metadata:
      name: migrate
      namespace: default
    spec:
      template:
        spec:  # <- error, fixable
          containers:
            - name: migrate
              image: example.com/migrate:1

Good:

    @@ apps/job.yaml
         spec:
    +      restartPolicy: Never
"""

from __future__ import annotations

from bot.core.kube.violation import Topic
from bot.core.message import msg
from bot.core.rules.objects.support.built_in_findings import check_for
from bot.core.rules.rule import Rule

RULE = Rule(
    "missing-value", msg("The API server requires more fields than the schemas say."), invalid=check_for(Topic.MISSING)
)
