"""A patch or a replacement does not apply: its target or the field that it names is not there.

A patch whose `target` matches nothing is fine; one with no `target` must name an object exactly. The fixes take the
near spelling of that name, escape a `/` in a JSON patch's key as `~1`, and let a replacement create its field.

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

    # apps/kustomization.yaml
    resources: [account.yaml]
    patches:
      - patch: |
          apiVersion: v1
          kind: ServiceAccount
          metadata: {name: reporter, namespace: default}
          automountServiceAccountToken: false
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from difflib import get_close_matches

from msgspec.structs import replace

from bot.core.flux.build.layout import PATCH_FIELDS, RESOURCE_FIELDS, Layout, Step
from bot.core.flux.build.result import BrokenDocument, FailedStep
from bot.core.flux.fleet import Failure, Fleet
from bot.core.kube.schemas.spelling import closest
from bot.core.message import msg
from bot.core.rules.finding import Consequence, Finding, fix_of
from bot.core.rules.rule import Rule
from bot.core.rules.shared.edits import rewrite
from bot.core.rules.shared.patches import documents_of_patch
from bot.core.rules.shared.steps import name_of_step, span_of_step
from bot.core.rules.syntax import duplicate_key, non_string_key, yaml_syntax
from bot.core.source.location import Location, roots_of
from bot.core.source.nodes import Mapping, to_data
from bot.core.source.values import leaves, list_at, text_at
from bot.core.source.yaml_edits import add_after, add_lines_after

_OPERATIONS = ("add", "remove", "replace", "move", "copy", "test")
_SYNTAX = (yaml_syntax.RULE, duplicate_key.RULE, non_string_key.RULE)
_NO_TARGET = re.compile(r"no matches for Id (?P<kind>[^.]+)\.[^/]*/(?P<name>\S+)\.[^.\s;]+;")
_NO_FIELD = re.compile(
    r"missing (path|key|value)|nonexistent key|invalid index|unable to find field|is missing for|testing value"
)


def check(failure: Failure, fleet: Fleet) -> Iterator[Finding]:
    failed, owner = failure.fault, failure.owner
    if not (isinstance(failed, FailedStep) and (step := failed.step) and owner.built):
        return
    if step.field not in (*PATCH_FIELDS, "replacements") or "invalid Kustomization" in failed.message:
        return
    is_replacement, span = step.field == "replacements", span_of_step(owner, step, fleet)
    message = msg("this replacement does not apply" if is_replacement else "this patch does not apply")
    finding = Finding(Consequence.FAILURE, message, span, owner, field=name_of_step(step), flux_says=failed.message)
    entry = fleet.locate.step(owner, step, () if is_replacement else ("patch",))
    roots = [entry] if entry and is_replacement and not step.reads else documents_of_patch(owner, step, fleet)
    if wanted := _NO_TARGET.search(failed.message):
        yield _without_target(finding, wanted["kind"], wanted["name"], roots, step, owner.built.layout)
    elif _NO_FIELD.search(failed.message):
        yield _without_field(finding, roots)
    else:
        texts = [BrokenDocument(entry.file, each, failed.message, step) for each in entry.embedded()] if entry else []
        unreadable = [
            each for text in texts for rule in _SYNTAX for each in rule.run("failure", Failure(owner, text), fleet)
        ]
        yield from unreadable or [_with_odd_operation(finding, roots)]


def _with_odd_operation(finding: Finding, roots: list[Location]) -> Finding:
    for root in roots:
        for field, value in leaves(to_data(root.node)):
            place = root.nearest(field)
            if field[1:] == ("op",) and value not in _OPERATIONS and place.scalar:
                near = closest(place.scalar.text, _OPERATIONS, 0.6) or ""
                fixes = fix_of(msg("write {}", near), rewrite(place, place.scalar.text, near))
                return replace(
                    finding, message=msg("a JSON patch has no such operation"), place=place.span, fixes=fixes
                )
    return finding


def _without_target(
    finding: Finding, kind: str, name: str, roots: list[Location], step: Step, layout: Layout
) -> Finding:
    def named(root: Location) -> str:
        data = to_data(root.node)
        return text_at(data, "metadata", "name") if text_at(data, "kind") == kind else ""

    place = next((root.find("metadata", "name") for root in roots if named(root) == name), None)
    finding = replace(finding, message=msg("this patch is for {} {}, and the build has no such object", kind, name))
    if not place or not place.scalar:
        return finding
    files = [
        layout.artifact.files[read] for each in layout.steps if each.field in RESOURCE_FIELDS for read in each.reads
    ]
    present = {named(root): root for file in files for root in roots_of(file)}
    if name in present:
        namespace = text_at(to_data(present[name].node), "metadata", "namespace")
        lacks_it = namespace and place.parent and not place.parent.child("namespace")
        edit = add_after(place, "namespace", namespace) if lacks_it else None
        note = msg("there is one of that name; a patch must also match its {} and {}", "apiVersion", "namespace")
        return replace(finding, place=place.span, notes=(note,), fixes=fix_of(msg("add its namespace"), edit))
    near = next(iter(get_close_matches(name, present, 1, 0.8)), "")
    return replace(finding, place=place.span, fixes=fix_of(msg("write {}", near), rewrite(place, name, near)))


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
    finding = replace(finding, message=msg("the target has no {}", path), place=place.span)
    if _escaped(path) != path:
        # The patch applies only once all of its paths do.
        pointers = (root.find(at, "path") for root in roots for at in range(len(list_at(to_data(root.node)))))
        written = [(each, each.scalar.text) for each in pointers if each and each.scalar]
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


RULE = Rule("failed-patch", msg("One patch that does not apply stops the whole Kustomization."), failure=check)
