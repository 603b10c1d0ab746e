"""A kustomize patch or replacement does not apply: its target or the field that it names is not there.

A patch whose `target` matches nothing is fine. One with no `target` must have an object's very `apiVersion`, `kind`,
name and namespace, and the finding stands on the one that differs. The fixes correct it, escape a `/` in a JSON patch's
key as `~1`, and let a replacement create its field.

Bad:

    # apps/kustomization.yaml
    resources: [account.yaml]
    patches:
      - patch: |
          apiVersion: v1
          kind: ServiceAccount
          metadata: {name: reportr, namespace: default}  # <- error, fixable
          automountServiceAccountToken: false

    # apps/account.yaml
    apiVersion: v1
    kind: ServiceAccount
    metadata: {name: reporter, namespace: default}

Good:

    @@ apps/kustomization.yaml
    -      metadata: {name: reportr, namespace: default}
    +      metadata: {name: reporter, namespace: default}
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

from msgspec.structs import replace

from bot.core.fixes.fix import Fix, fix_of
from bot.core.fixes.rename import documents_of_patch
from bot.core.fixes.shared_edits import removed, rewrite
from bot.core.flux.build.layout import PATCH_FIELDS, RESOURCE_FIELDS, Step
from bot.core.flux.build.result import BrokenDocument, Built, FailedStep
from bot.core.flux.fleet import Failure, Fleet
from bot.core.message import listing, msg
from bot.core.rules.finding import Finding, build_error
from bot.core.rules.rule import Rule
from bot.core.rules.shared.broken_yaml import duplicate_keys, keys_that_are_not_strings, syntax_errors
from bot.core.rules.shared.identity import name_of_step, span_of_step
from bot.core.source.edits import Edit
from bot.core.source.location import Location, roots_of
from bot.core.source.nodes import Mapping, to_data
from bot.core.source.values import Field, leaves, list_at, text_at
from bot.core.source.yaml_edits import add_after, add_before, add_lines_after
from bot.core.suggest import closest

_OPERATIONS = ("add", "remove", "replace", "move", "copy", "test")
_WORKLOADS = {"Deployment", "StatefulSet", "DaemonSet"}
_NO_TARGET = re.compile(r"no matches for Id (?P<id>(?P<kind>[^.]+)\.[^/]*/(?P<name>\S+)\.[^.\s;]+);")
_NO_FIELD = re.compile(
    r"missing (path|key|value)|nonexistent key|invalid index|unable to find field|is missing for|testing value"
)


class _Id(NamedTuple):
    """What a patch with no `target` must share with its object."""

    name: str
    kind: str
    api_version: str
    namespace: str

    @classmethod
    def of(cls, data: object) -> _Id:
        return cls(*(text_at(data, *field) for field in _ID_FIELDS))

    def __str__(self) -> str:
        """As kustomize prints it."""
        group, _, version = self.api_version.rpartition("/")
        return f"{self.kind}.{version or '[noVer]'}.{group or '[noGrp]'}/{self.name}.{self.namespace or '[noNs]'}"


_NAME = ("metadata", "name")
_ID_FIELDS: tuple[Field, ...] = (_NAME, ("kind",), ("apiVersion",), ("metadata", "namespace"))


def check(failure: Failure, fleet: Fleet) -> Iterator[Finding]:
    failed, owner = failure.fault, failure.owner
    if not (isinstance(failed, FailedStep) and (step := failed.step) and owner.built):
        return
    if step.field not in (*PATCH_FIELDS, "replacements") or "invalid Kustomization" in failed.message:
        return
    is_replacement = step.field == "replacements"
    message = msg("this replacement does not apply" if is_replacement else "this patch does not apply")
    finding = build_error(owner, message, span_of_step(owner, step, fleet), name_of_step(step), failed.message)
    finding = replace(finding, help=msg("make it match the object that it is for, or remove it"))
    entry = fleet.locate.step(owner, step, () if is_replacement else ("patch",))
    roots = [entry] if entry and is_replacement and not step.reads else documents_of_patch(owner, step, fleet)
    if wanted := _NO_TARGET.search(failed.message):
        message = msg(
            "this patch is for {} {}, and the kustomization has no such object", wanted["kind"], wanted["name"]
        )
        yield _without_target(replace(finding, message=message), wanted["id"], roots, step, owner.built)
    elif _NO_FIELD.search(failed.message):
        yield _without_field(finding, roots)
    else:
        # A patch in a Flux Kustomization has to be traced to its file, so the build could not look at its YAML.
        texts = [BrokenDocument(entry.file, each, failed.message, step) for each in entry.embedded()] if entry else []
        checks = (syntax_errors, duplicate_keys, keys_that_are_not_strings)
        unreadable = [each for text in texts for explain in checks for each in explain(Failure(owner, text), fleet)]
        yield from unreadable or [_with_odd_operation(finding, roots)]


def _with_odd_operation(finding: Finding, roots: list[Location]) -> Finding:
    for place in _in_operations(roots, "op"):
        if place.scalar and place.scalar.text not in _OPERATIONS:
            near = closest(place.scalar.text, _OPERATIONS, 0.6) or ""
            fixes = fix_of(msg("write {}", near), rewrite(place, place.scalar.text, near))
            message = msg("a JSON patch has no operation {}", place.scalar.text)
            advice = msg("use one of {}", listing(sorted(_OPERATIONS), len(_OPERATIONS)))
            return replace(finding, message=message, place=place.span, help=advice, fixes=fixes)
    return finding


def _in_operations(roots: list[Location], key: str) -> Iterator[Location]:
    return filter(None, (root.find(at, key) for root in roots for at in range(len(list_at(to_data(root.node))))))


def _without_target(finding: Finding, wanted: str, roots: list[Location], step: Step, built: Built) -> Finding:
    patches = {_Id.of(to_data(root.node)): root for root in reversed(roots)}
    if (patch := next((each for each in patches if str(each) == wanted), None)) is None:
        return finding
    root, stages = patches[patch], _ids_in_reach(step, built)
    finding = replace(finding, place=root.nearest(_NAME).span)
    meant = dict.fromkeys(filter(None, (_meant(patch, ids) for ids in stages)))
    targets = sorted(meant, key=lambda each: (each.name != patch.name, len(_differences(patch, each))))
    if not targets:
        return finding
    # The patch applies only once all of its documents do, and an API version goes out of date in all at once.
    versions = {(each.kind, each.name): each.api_version for ids in stages for each in ids}
    stale = [
        rewrite(patches[each].find("apiVersion"), each.api_version, version)
        for each in patches
        if each != patch and (version := versions.get((each.kind, each.name), each.api_version)) != each.api_version
    ]
    fixes = tuple(fix for each in targets for fix in _correction(root, _differences(patch, each), stale))
    field, value = _differences(patch, targets[0])[0]
    if field == _NAME:
        return replace(finding, fixes=fixes)
    differs = msg("its {} is {}", str(field[-1]), value) if value else msg("it has no {} at this point", str(field[-1]))
    place = root.find(*field) or root.nearest(_NAME)
    return replace(finding.noted(msg("there is one of that name, but {}", differs)), place=place.span, fixes=fixes)


def _ids_in_reach(step: Step, built: Built) -> tuple[list[_Id], list[_Id]]:
    """As built, and as written. kustomize knows an object by each id that it has had so far."""
    layout = built.layout
    steps = layout.steps if layout.layers[step.directory].is_component else layout.below(step.directory)
    names = dict.fromkeys(name for each in steps if each.field in RESOURCE_FIELDS for name in each.reads)
    written = [_Id.of(to_data(root.node)) for name in names for root in roots_of(layout.artifact.files[name])]
    return [_Id.of(each.data) for each in built.printed if each.origin in names], written


def _meant(patch: _Id, present: list[_Id]) -> _Id | None:
    """The one object that the patch nearly names."""
    of_kind = [each for each in present if each.kind == patch.kind]
    of_name = [each for each in present if each.name == patch.name]
    kind = closest(patch.kind, (each.kind for each in of_name), 0.8)
    name = closest(patch.name, (each.name for each in of_kind), 0.8)
    likely = (
        {each for each in of_name if each.kind == kind}
        or {each for each in of_kind if each.name == name}
        or {each for each in of_name if {each.kind, patch.kind} <= _WORKLOADS}
    )
    fewest = min((len(_differences(patch, each)) for each in likely), default=0)
    best = [each for each in likely if len(_differences(patch, each)) == fewest]
    return best[0] if fewest and len(best) == 1 else None


def _differences(patch: _Id, target: _Id) -> list[tuple[Field, str]]:
    """Each field with the target's value. To kustomize, no namespace is the same as `default`."""
    ours, theirs = (each._replace(namespace=each.namespace or "default") for each in (patch, target))
    return [(field, target[at]) for at, field in enumerate(_ID_FIELDS) if ours[at] != theirs[at]]


def _correction(root: Location, differences: list[tuple[Field, str]], more: list[Edit | None]) -> tuple[Fix, ...]:
    edits = []
    for field, value in differences:
        place = root.find(*field)
        if place and place.scalar and value:
            edits.append(rewrite(place, place.scalar.text, value))
        elif place:
            edits.append(removed(place))
        elif field == ("apiVersion",):
            edits.append(add_before(root.nearest(("kind",)), "apiVersion", value))
        else:
            edits.append(add_after(root.nearest(_NAME), "namespace", value))
    field, value = differences[0]
    if not value:
        return fix_of(msg("remove the {}", str(field[-1])), *edits, *more)
    return fix_of(msg("write {}", value) if root.find(*field) else msg("add its {}", str(field[-1])), *edits, *more)


def _without_field(finding: Finding, roots: list[Location]) -> Finding:
    """The message quotes the path, or for a removal its last key."""
    said = finding.flux_says
    last_key = re.search(r"nonexistent key: ([^:\s]+)", said)
    places = [
        (value, root.nearest(field))
        for root in roots
        for field, value in leaves(to_data(root.node))
        if isinstance(value, str) and {"path", "from", "fieldPath", "fieldPaths"}.intersection(field[-2:])
        if value in said or (last_key and value.replace("~1", "/").endswith("/" + last_key[1]))
    ]
    if not places:
        return finding
    path, place = max(places, key=lambda each: len(each[0]))
    finding = replace(finding, message=msg("the object to be changed has no {}", path), place=place.span)
    if _escaped(path) != path:
        # The patch applies only once all of its paths do.
        written = [(each, each.scalar.text) for each in _in_operations(roots, "path") if each.scalar]
        edits = [rewrite(each, text, _escaped(text)) for each, text in written if _escaped(text) != text]
        return replace(finding, fixes=fix_of(msg("write the {} of the key as {}", "/", "~1"), *edits))
    paths = place.parent
    target = paths.parent if paths and paths.key and paths.key.text == "fieldPaths" else None
    if target and isinstance(target.node, Mapping) and not target.node.flow and not target.child("options"):
        margin = " " * place.file.text.column_of(target.node.start)
        edit = add_lines_after(place.file, target.node, [f"{margin}options:", f"{margin}  create: true"])
        return replace(finding, fixes=fix_of(msg("let the replacement create the field"), edit))
    return finding


def _escaped(pointer: str) -> str:
    """A segment with a dot is the domain of a key such as `app.kubernetes.io/name`."""
    return re.sub(r"(/[^/~]*\.[^/~]*)/(?=[^/]+$)", r"\1~1", pointer)


RULE = Rule("failed-patch", msg("One patch that does not apply holds up all that is deployed with it."), failure=check)
