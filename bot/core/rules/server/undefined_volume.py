"""A container mounts a volume that its pod does not define.

This often follows a rename, or a patch that adds a container to a base with other names. A StatefulSet's claim
templates count as volumes. The fix takes the volume with a near name, or the only one that nothing mounts.

Bad:

    # apps/pod.yaml
    apiVersion: v1
    kind: Pod
    metadata:
      name: web
      namespace: default
    spec:
      containers:
        - name: web
          image: example.com/web:1
          volumeMounts:
            - name: caches
              mountPath: /var/cache
      volumes:
        - name: cache
          emptyDir: {}

Good:

    # apps/pod.yaml
    apiVersion: v1
    kind: Pod
    metadata:
      name: web
      namespace: default
    spec:
      containers:
        - name: web
          image: example.com/web:1
          volumeMounts:
            - name: cache
              mountPath: /var/cache
      volumes:
        - name: cache
          emptyDir: {}
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator

from msgspec.structs import replace

from bot.core.flux.fleet import Cluster, Fleet
from bot.core.flux.objects import Object
from bot.core.kube.schemas.spelling import closest
from bot.core.kube.validation.part import Part
from bot.core.kube.validation.pods.mounts import volume_uses
from bot.core.kube.violation import Topic, Violation, Write
from bot.core.message import listing, msg
from bot.core.rules.finding import Finding
from bot.core.rules.rule import Rule
from bot.core.rules.server.support.findings import finding_of, span_at
from bot.core.rules.server.support.remedies import joint_fix
from bot.core.rules.server.support.standing import standing
from bot.core.source.values import Field, leaves, text_at, value_at


def check(rendered: Object, cluster: Cluster, fleet: Fleet) -> Iterator[Finding]:
    by_name = defaultdict(list)
    for refusal in standing(Topic.VOLUME, rendered, cluster, fleet):
        by_name[text_at(rendered.data, *refusal.field)].append(refusal)
    for name, refusals in by_name.items():
        yield _finding(name, refusals, rendered, fleet)


def _finding(name: str, refusals: list[Violation], rendered: Object, fleet: Fleet) -> Finding:
    field = refusals[0].field[:-5]
    pod = Part(value_at(rendered.data, *field), field)
    volumes, mounted = _volumes(pod, rendered), {use.text for use in volume_uses(pod)}
    idle = [each for each in volumes if each not in mounted]
    meant = closest(name, idle, 0.5) or closest(name, volumes, 0.6) or (idle[0] if len(idle) == 1 else None)
    finding = replace(
        finding_of(refusals[0], rendered, fleet),
        message=msg("{} mounts the volume {}, which it does not define", rendered.title, name),
        label=msg("its volumes are {}", listing(volumes)) if volumes else msg("it has no volumes"),
        notes=(refusals[0].doubt,) if refusals[0].doubt else (),
    )
    if meant is None:
        return finding
    in_mounts = joint_fix(rendered, [Write(each.field, meant) for each in refusals], fleet)
    # A claim template's name is part of the names of live claims.
    may_rename = meant in idle and "volumeClaimTemplates" not in volumes[meant]
    in_volume = joint_fix(rendered, [Write(volumes[meant], name)], fleet) if may_rename else ()
    if meant in idle and _occurrences(name, rendered) > _occurrences(meant, rendered):
        span = span_at(rendered, volumes[meant], fleet)
        return replace(finding, place=span, label=msg("nothing mounts this one"), fixes=in_volume + in_mounts)
    return replace(finding, fixes=in_mounts + in_volume)


def _volumes(pod: Part, rendered: Object) -> dict[str, Field]:
    claims = Part(rendered.data)["spec"]["volumeClaimTemplates"] if rendered.kind == "StatefulSet" else ()
    names = [*(volume["name"] for volume in pod["volumes"]), *(claim["metadata"]["name"] for claim in claims)]
    return {name.text: name.field for name in names}


def _occurrences(name: str, rendered: Object) -> int:
    """Of two names, the right one tends to recur: in other mounts, in paths and in the names of sources."""
    word = re.compile(rf"(?<![A-Za-z0-9]){re.escape(name)}(?![A-Za-z0-9])")
    return sum(isinstance(leaf, str) and bool(word.search(leaf)) for _, leaf in leaves(rendered.data))


RULE = Rule("undefined-volume", msg("A mount refers by name to a volume of the same pod."), object=check)
