"""A container mounts a volume that its pod does not define.

This often follows a rename, or a patch that adds a container to a base with other names. A StatefulSet's claim
templates count as volumes. The fix takes the volume with a near name, or the only one that nothing mounts, unless the
change deletes the right one.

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
            - name: caches  # <- error, fixable
              mountPath: /var/cache
      volumes:
        - name: cache
          emptyDir: {}

Good:

    @@ apps/pod.yaml
    -        - name: caches
    +        - name: cache
"""

from __future__ import annotations

import re
from collections.abc import Iterator

from msgspec.structs import replace

from bot.core.fixes.fields.editor import FieldEditor
from bot.core.flux.fleet import Fleet
from bot.core.flux.objects import Object
from bot.core.kube.validation.part import Part
from bot.core.kube.validation.pods.volumes import volume_uses
from bot.core.kube.violation import Topic, Write
from bot.core.memo import grouped
from bot.core.message import Message, listing, msg
from bot.core.rules.finding import Finding, at_field
from bot.core.rules.objects.support.built_in_findings import built_in_finding
from bot.core.rules.objects.support.causes import Diagnosis, diagnosed
from bot.core.rules.rule import Rule
from bot.core.source.location import Location
from bot.core.source.values import Field, leaves
from bot.core.suggest import closest


def check(diagnosis: Diagnosis) -> Iterator[Finding]:
    by_name = grouped(diagnosis.about(Topic.VOLUME), lambda each: str(diagnosis.invalid.value(each.field)))
    for name, found in by_name.items():
        yield _finding(built_in_finding(found[0], diagnosis), name, [each.field for each in found], diagnosis.invalid)


def _finding(finding: Finding, name: str, mounts: list[Field], editor: FieldEditor) -> Finding:
    rendered, pod = editor.rendered, Part(editor.value(mounts[0][:-5]), mounts[0][:-5])
    volumes, mounted = _volumes(pod, rendered), {use.text for use in volume_uses(pod)}
    unused = [each for each in volumes if each not in mounted]
    meant = closest(name, unused, 0.5) or closest(name, volumes, 0.6) or (unused[0] if len(unused) == 1 else None)
    notes: tuple[Message, ...] = ()
    if meant and _is_deleted(name, meant, editor.fleet.locate.field(rendered, volumes[meant]), editor.fleet):
        meant, notes = None, (msg("this change removes that volume"),)
    message = msg("{} mounts the volume {}, which it does not define", rendered.title, name)
    label = msg("its volumes are {}", listing(volumes)) if volumes else msg("it has no volumes")
    advice = msg("add {} to the pod's {}, or remove the mount", name, "volumes")
    finding = replace(finding, message=message, label=label, notes=notes, help=advice, merge_key=None)
    if meant is None:
        return finding
    in_mounts = [Write(each, meant) for each in mounts]
    # A claim template's name is part of the names of live claims.
    may_rename = meant in unused and "volumeClaimTemplates" not in volumes[meant]
    in_volume = [Write(volumes[meant], name)] if may_rename else []
    first, second = in_mounts, in_volume
    if meant in unused and _occurrences(name, rendered) > _occurrences(meant, rendered):
        place, (first, second) = at_field(rendered, volumes[meant], editor.fleet), (in_volume, in_mounts)
        finding = replace(finding, place=place, label=msg("nothing mounts this one"))
    return replace(finding, fixes=lambda: editor.joint_fix(first) + editor.joint_fix(second))


def _volumes(pod: Part, rendered: Object) -> dict[str, Field]:
    claims = Part(rendered.data)["spec"]["volumeClaimTemplates"] if rendered.kind == "StatefulSet" else ()
    names = [*pod["volumes"].each("name"), *(claim["metadata"]["name"] for claim in claims)]
    return {name.text: name.field for name in names}


def _is_deleted(name: str, other: str, place: Location | None, fleet: Fleet) -> bool:
    """Whether the change takes the name out of the `other` volume's file, and does not rename it to that."""
    earlier = place and fleet.earlier(place.file.path)
    if not (place and earlier and (old := earlier.files.get(place.file.path))):
        return False

    def gain(word: str) -> int:
        entry = re.compile(rf"""\bname: ["']?{re.escape(word)}(?![\w-])""")
        return len(entry.findall(place.file.text.chars)) - len(entry.findall(old.text.chars))

    return gain(name) < 0 and gain(other) <= 0


def _occurrences(name: str, rendered: Object) -> int:
    """Of two names, the right one tends to recur: in other mounts, in paths and in the names of sources."""
    word = re.compile(rf"(?<![A-Za-z0-9]){re.escape(name)}(?![A-Za-z0-9])")
    return sum(isinstance(leaf, str) and bool(word.search(leaf)) for _, leaf in leaves(rendered.data))


RULE = Rule("undefined-volume", msg("A mount refers by name to a volume of the same pod."), invalid=diagnosed(check))
