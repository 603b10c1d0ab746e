"""An entry of a kustomization's `images` names an image that no container has, so its new name or tag goes nowhere.

It covers kustomization files, Flux Kustomizations and post-renderers. An entry that several builds or clusters share
needs to match in only one of them. An entry for an image in a file that is commented out is left alone.
The `name` must be the image's whole name, with its registry. kustomize changes nothing in a
HelmRelease's `repository` and `tag` values, and never sees what a chart renders.

Bad:

    # apps/kustomization.yaml
    resources: [probe.yaml]
    images:
      - {name: probe, newTag: "2"}  # <- warning, fixable

    # apps/probe.yaml
    apiVersion: v1
    kind: Pod
    metadata: {name: probe, namespace: default}
    spec:
      containers: [{name: probe, image: example.com/probe:1}]

Good:

    @@ apps/kustomization.yaml
    -  - {name: probe, newTag: "2"}
    +  - {name: example.com/probe, newTag: "2"}
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from typing import Any

from msgspec.structs import replace

from bot.core.flux.build.layout import PATCH_FIELDS, RESOURCE_FIELDS
from bot.core.flux.fleet import Cluster, Fleet
from bot.core.flux.helm.release import is_helm_release
from bot.core.flux.objects import Object
from bot.core.memo import once_for_each
from bot.core.message import listing, msg
from bot.core.rules.builds.unmatched_entries import Entry, Reach, may_render_more, unmatched_entries
from bot.core.rules.finding import Finding
from bot.core.rules.rule import Rule
from bot.core.source.nodes import to_data
from bot.core.source.values import Unknown, last_key, leaves, text_at, values_at
from bot.core.suggest import closest

_FIELDS = ("images", "imageTags")
_IMAGE_KEYS = ("image", "reference")
"""The keys that hold the image of a container and of an image volume."""
_MAY_EDIT_ANY_FIELD = ("configurations", "transformers", "replacements")


def check(cluster: Cluster, fleet: Fleet) -> Iterator[Finding]:
    for entry in unmatched_entries(cluster, fleet, _FIELDS, _name, _may_match):
        name, users = _name(entry.value), _users(entry.reach)
        message = msg("this entry does nothing, since no container has the image {}", name)
        finding = entry.finding(message, ("name",), name)
        finding = finding.noted(msg("the containers here have {}", listing(sorted(users))) if users else None)
        if meant := _meant(name, entry):
            yield replace(finding, fixes=partial(entry.correction, (), {"name": meant}, users[meant], cluster, fleet))
        elif name in entry.reach.commented_text:
            continue
        elif any(map(is_helm_release, entry.reach.objects)):
            yield replace(finding, help=msg("to change a chart's image, use its values or {}", "postRenderers"))
        elif not may_render_more(entry.release, "image:"):
            yield replace(finding, help=msg("correct the name, or remove the entry"))


def _name(entry: Any) -> str:
    """kustomize reads the name as a regular expression. Empty if it has a special character other than a dot."""
    name = text_at(entry, "name")
    return name if re.fullmatch(r"[\w./:@-]+", name) else ""


def _may_match(entry: Entry) -> bool:
    name, reach = _name(entry.value), entry.reach
    # Most entries leave their new tag in the build's output, and finding it there saves parsing the files.
    result, tag = text_at(entry.value, "newName") or name, text_at(entry.value, "newTag")
    if tag and any(f"image: {result}:{tag}\n" in each.printed.text for each in reach.objects):
        return True
    is_named = re.compile(rf"{name}(:[\w.{{}}-]*)?(@\w+:[\w.{{}}-]*)?").fullmatch
    if entry.release:
        images = [image for each in reach.objects for image in _images(each.data)]
        entries = values_at(entry.release.declaration.data, "spec.postRenderers[].kustomize.images[]")
        is_changed_again = any(each is not entry.value and text_at(each, "name") == result for _, each in entries)
        return is_changed_again or any(not text_at(it) or is_named(it) or _without_tag(it) == result for it in images)
    return any(map(is_named, _texts_before(entry, name)))


def _texts_before(entry: Entry, name: str) -> Iterator[str]:
    """Every string that may be an image at the time when kustomize applies the entry."""
    steps = entry.reach.steps
    is_any_field = any(step.field in _MAY_EDIT_ANY_FIELD for step in (*steps, *entry.reach.later))
    for step in steps:
        if step.field in _FIELDS:
            yield text_at(step.value, "newName") if step is not entry.step else ""
        elif step.field not in (*RESOURCE_FIELDS, "components"):
            yield from re.findall(r"[\w./:@-]+", text_at(step.value, "patch") or text_at(step.value))
        for file in (entry.reach.files[each] for each in step.reads):
            if re.search(name, file.text.chars):
                keys = None if is_any_field else (*_IMAGE_KEYS, "value") if step.field in PATCH_FIELDS else _IMAGE_KEYS
                values = leaves([to_data(each.root) for each in file.blob.documents])
                yield from (str(value) for field, value in values if keys is None or last_key(field) in keys)


def _images(data: Any) -> Iterator[Any]:
    return (value for field, value in leaves(data) if field[-1] in _IMAGE_KEYS and isinstance(value, str | Unknown))


def _without_tag(image: str) -> str:
    path, slash, last = image.partition("@")[0].rpartition("/")
    return path + slash + last.partition(":")[0]


@once_for_each
def _users(reach: Reach) -> dict[str, list[Object]]:
    """The objects that use each image, by the image's name without its tag."""
    users = defaultdict(list)
    for each in reach.objects:
        for image in filter(text_at, _images(each.printed.data) if each.kind != "CustomResourceDefinition" else ()):
            users[_without_tag(image)].append(each)
    return users


def _meant(name: str, entry: Entry) -> str | None:
    """An image that has the same last part or nearly the same name, and that no other entry is for."""
    others = (step.value for step in entry.reach.later if step.field in _FIELDS and step is not entry.step)
    free = set(_users(entry.reach)) - {text_at(each, key) for each in others for key in ("name", "newName")} - {name}
    last = name.rpartition("/")[2]
    same = [each for each in free if each.rpartition("/")[2] == last]
    beside = {each.rpartition("/")[2]: each for each in free if each.rpartition("/")[0] == name.rpartition("/")[0]}
    return same[0] if len(same) == 1 else beside.get(closest(last, beside, 0.65) or "")


RULE = Rule("unmatched-image", msg("kustomize reports nothing when an entry matches no image."), cluster=check)
