"""A container's image is not a valid name, so no node can pull it.

The API server accepts any text here, and the pod then waits with `InvalidImageName`. Placeholders that Istio or
OpenShift replace are passed over. It is a warning if the workload has no replicas, or if the cluster has a policy or a
webhook that rewrites images. No registry is asked.

Bad:

    # apps/web.yaml
    apiVersion: v1
    kind: Pod
    metadata: {name: web, namespace: default}
    spec:
      containers:
        - name: web
          image: example.com/web:1.5.0+build7  # <- error

Good:

    @@ apps/web.yaml
    -      image: example.com/web:1.5.0+build7
    +      image: example.com/web:1.5.0-build7
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import partial

from bot.core.fixes.fields.editor import FieldEditor
from bot.core.fixes.fix import Fix
from bot.core.fixes.shared_edits import rewrite
from bot.core.flux.fleet import Cluster, Fleet
from bot.core.flux.objects import Object
from bot.core.kube.image_name import ImageName, parse_image
from bot.core.message import Message, msg
from bot.core.model.images import ImageUse, images_of
from bot.core.rules.finding import Finding, span_of
from bot.core.rules.images.pulls import image_finding, locate_part
from bot.core.rules.rule import Rule
from bot.core.source.location import Location


def check(rendered: Object, cluster: Cluster, fleet: Fleet) -> Iterator[Finding]:
    for use in images_of(rendered):
        # The API server itself refuses the spaces around a Pod's image.
        if isinstance(fault := use.name, Message) and not (rendered.kind == "Pod" and use.text != use.text.strip()):
            yield _finding(use, fault, cluster, fleet)


def _finding(use: ImageUse, fault: Message, cluster: Cluster, fleet: Fleet) -> Finding:
    return image_finding(
        use,
        cluster,
        msg("{} is not a valid image name: {}", use.text, fault),
        lambda: span_of(_place(use, fleet), use.holder),
        help=msg("write it as {}", "[HOST/]REPOSITORY[:TAG][@DIGEST]"),
        fixes=partial(_fixes, use, cluster, fleet),
    )


def _place(use: ImageUse, fleet: Fleet) -> Location | None:
    """Of the version, if the repository is in order."""
    repository = re.match(r"(?:[^/@]*/)*[^:@]*", use.text)
    start = repository[0] if repository else ""
    version = use.text[len(start) + 1 :] if isinstance(parse_image(start), ImageName) else ""
    return locate_part(use, version or start, fleet)


def _fixes(use: ImageUse, cluster: Cluster, fleet: Fleet) -> tuple[Fix, ...]:
    scheme = re.match(r"\w+://", use.text)
    if not scheme:
        return ()
    place = _place(use, fleet)
    text = place.scalar.text if place and place.scalar else ""
    edit = rewrite(place, text, text.removeprefix(scheme[0]))
    return FieldEditor(use.holder, cluster, fleet).fix(msg("remove {}", scheme[0]), edit)


RULE = Rule(
    "invalid-image",
    msg("The API server accepts any text as an image, and the kubelet does not."),
    object=check,
    beyond_example=("fix",),
)
