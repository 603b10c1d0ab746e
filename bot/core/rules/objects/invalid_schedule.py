"""A CronJob's schedule or time zone is one that Kubernetes cannot read.

A schedule has five fields, with no seconds and no year. Sunday is 0, never 7, and there is no `L`, `W`, `#` or
`@reboot`. The fix writes the same times in Kubernetes' dialect, where that is possible. `CRON_TZ=` in a schedule is a
warning, since a CronJob that already has it may keep it.

Bad:

    # apps/report.yaml
    apiVersion: batch/v1
    kind: CronJob
    metadata:
      name: report
      namespace: default
    spec:
      schedule: "0 30 3 * * *"  # <- error, fixable
      jobTemplate:
        spec:
          template:
            spec:
              restartPolicy: Never
              containers:
                - name: report
                  image: example.com/report:1

Good:

    @@ apps/report.yaml
    -  schedule: "0 30 3 * * *"
    +  schedule: "30 3 * * *"
"""

from __future__ import annotations

from bot.core.kube.violation import Topic
from bot.core.message import msg
from bot.core.rules.objects.support.built_in_findings import check_for
from bot.core.rules.rule import Rule

RULE = Rule(
    "invalid-schedule",
    msg("Kubernetes reads a narrower cron than most schedulers do."),
    invalid=check_for(Topic.SCHEDULE),
)
