"""A kustomization file has an unknown field or a value of the wrong type, or lists a Component in the wrong place.

In the file at `spec.path`, Flux drops unknown fields and turns numbers into text, so that `resource:` builds nothing
and the tag `1.10` becomes `1.1`. That is a warning. In every other kustomization file it is an error.

Bad:

    # apps/web/kustomization.yaml
    images:
      - name: example.com/web
        newTag: 1.10  # <- error, fixable

Good:

    @@ apps/web/kustomization.yaml
    -    newTag: 1.10
    +    newTag: "1.10"
"""

from __future__ import annotations

import re
from collections.abc import Iterator

from msgspec.structs import replace

from bot.core.fixes.fix import Fix, fix_of
from bot.core.fixes.kustomization_entries import as_patch_item, moved
from bot.core.fixes.misindents import MOST_SEARCHES, misindent_in_kustomization
from bot.core.fixes.shared_edits import rename_key
from bot.core.flux.build.layout import Layer, Layout, Step
from bot.core.flux.build.result import FailedStep
from bot.core.flux.build.shape import Shape, fields_at, is_text, misfits_of
from bot.core.flux.fleet import Cluster, Failure, Fleet
from bot.core.flux.objects import Kustomization, Object
from bot.core.memo import grouped
from bot.core.message import msg
from bot.core.rules.finding import Consequence, Finding, build_error
from bot.core.rules.rule import Rule
from bot.core.rules.shared.identity import stable_field
from bot.core.source.edits import Edit
from bot.core.source.location import Location
from bot.core.source.nodes import Scalar, to_data
from bot.core.source.scalars import Dialect, as_text
from bot.core.source.values import Field, dotted, value_at
from bot.core.source.yaml_edits import quote, remove_item
from bot.core.suggest import closest

_WRONG_KIND = re.compile(r"expected kind (!= )?'Component'")
_TYPES = {list: msg("a list"), dict: msg("a mapping"), int: msg("a whole number"), bool: msg("true or false")}


def check(failure: Failure, fleet: Fleet) -> Iterator[Finding]:
    failed, built = failure.fault, failure.owner.built
    if not (isinstance(failed, FailedStep) and (step := failed.step) and step.location and built):
        return
    root = built.layout.layers[step.directory].root
    assert root
    if _WRONG_KIND.search(failed.message):
        yield replace(_misplaced(step, step.location, built.layout, failure.owner), flux_says=failed.message)
    elif "invalid Kustomization: json" in failed.message:
        place, is_top = step.location, step.directory == built.layout.directory
        for finding, field in _misfits(root, failure.owner, frozenset()):
            start = root.nearest(field, any_case=True).node.start
            if (place.key or place.node).start <= start <= place.node.end and (finding.fails or not is_top):
                yield replace(finding, consequence=Consequence.FAILURE, flux_says=failed.message)


def check_top(cluster: Cluster, fleet: Fleet) -> Iterator[Finding]:
    """Flux builds the file at `spec.path` in spite of some mistakes. Those that change the result are warnings."""
    by_owner = grouped(cluster.objects, lambda each: each.owner)
    for owner in cluster.kustomizations:
        top = owner.built.layout.layers.get(owner.built.layout.directory) if owner.built else None
        if top is None or top.file is None:
            continue
        applied = by_owner.get(owner, [])
        yield from _managed_by_label(top, owner, applied) if applied else ()
        if top.has_misfits and top.root:
            for finding, _ in _misfits(top.root, owner, frozenset(applied)):
                if not finding.fails and finding.notes:
                    fixes = (replace(fix, adds_objects=True, safe=False) for fix in finding.candidates)
                    yield replace(finding, fixes=tuple(fixes))


def _managed_by_label(top: Layer, owner: Kustomization, objects: list[Object]) -> Iterator[Finding]:
    """The controller's kustomize has no version to put in that label. With no resources, Flux drops the option."""
    for step in top.steps if any(step.field == "resources" for step in top.steps) else ():
        if (step.field, step.value) == ("buildMetadata", "managedByLabel") and step.location:
            message = msg("under Flux, {} gives every object a label that the API server refuses", step.value)
            said = 'metadata.labels: Invalid value: "kustomize-(devel)"'
            fixes = fix_of(msg("remove it"), remove_item(step.location), changes=objects)
            yield replace(
                build_error(owner, message, step.location.span, step.value, said), help=msg("remove it"), fixes=fixes
            )


def _misfits(root: Location, owner: Kustomization, changes: frozenset[Object]) -> Iterator[tuple[Finding, Field]]:
    """A finding is a MISTAKE if Flux tolerates it at `spec.path`, and then has a note if it changes the result."""
    data = to_data(root.node, Dialect.YAML_1_1)
    for count, (field, shape) in enumerate(misfits_of(data)):
        place = root.nearest(field, any_case=True)
        finding = build_error(owner, msg(""), place.span, stable_field(data, field))
        finding = _unknown(finding, field, place) if shape is None else _mistyped(finding, field, place, shape)
        if count < MOST_SEARCHES and not finding.candidates and (misindent := misindent_in_kustomization(place)):
            message = msg("{}, so {}", misindent.what, finding.message)
            above = stable_field(data, field[:-1])
            finding = replace(finding, message=message, place=misindent.span, field=above, fixes=misindent.fixes)
        if changes and not finding.candidates and _holds_only_anchors(place, value_at(data, *field)):
            continue
        yield replace(finding, fixes=tuple(replace(fix, changes=changes) for fix in finding.candidates)), field


def _holds_only_anchors(place: Location, value: object) -> bool:
    return value is None or place.file.text.chars[place.node.start] == "&"


def _unknown(finding: Finding, field: Field, place: Location) -> Finding:
    near = closest(str(field[-1]), fields_at(field[:-1]), 0.8) or ""
    return replace(
        finding,
        consequence=Consequence.MISTAKE,
        message=msg("a kustomization has no field {}", dotted(field)),
        place=place.key_span,
        notes=(msg("Flux ignores it in the directory that it starts from; in any other, it fails the build"),),
        help=msg("correct its name or its indentation, or remove it"),
        fixes=fix_of(msg("write {}", near), rename_key(place, near)),
    )


def _mistyped(finding: Finding, field: Field, place: Location, shape: Shape) -> Finding:
    scalar, path = place.node, place.file.path
    expected = msg("text") if is_text(shape) else _TYPES[shape if isinstance(shape, type) else type(shape)]
    finding = replace(finding, message=msg("{} must be {}", dotted(field), expected), help=msg("make it {}", expected))
    if not isinstance(scalar, Scalar):
        return finding
    fixes: tuple[Fix, ...] = ()
    if is_text(shape):
        read = as_text(scalar.value(Dialect.YAML_1_1))
        notes = (msg("unquoted, YAML reads it as {}", read),) if read != scalar.text else ()
        finding = replace(finding, consequence=Consequence.MISTAKE, notes=notes)
        fixes = fix_of(msg("put it in quotes"), quote(place.file, scalar), safe=True)
    elif isinstance(shape, dict) and "path" in shape:
        fixes = fix_of(msg("say whether it is a {} or a {}", "path", "patch"), *as_patch_item(place.file, scalar))
    elif isinstance(shape, list) and place.key and place.line > place.file.text.line_of(place.key.start):
        dash = Edit(path, scalar.start, scalar.start + scalar.text.startswith("-"), "- ")
        fixes = fix_of(msg("make it an item of a list"), dash)
    elif isinstance(shape, list):
        brackets = Edit(path, scalar.start, scalar.start, "["), Edit(path, scalar.end, scalar.end, "]")
        fixes = fix_of(msg("make it a list"), *brackets)
    elif scalar.style and isinstance(replace(scalar, style="").value(), int):
        fixes = fix_of(msg("remove the quotes"), Edit(path, scalar.start, scalar.end, scalar.text), safe=True)
    return replace(finding, fixes=fixes)


def _misplaced(step: Step, entry: Location, layout: Layout, owner: Kustomization) -> Finding:
    layer = layout.layers[step.directory]
    assert layer.root
    is_component = step.field != "components"
    proper = "components" if is_component else "resources"
    message = msg("{} is {} Component, so it goes under {}", step.value, msg("a" if is_component else "no"), proper)
    # All move at once, since two separate fixes would each add the key.
    neighbours = [each for each in layout.steps if (each.directory, each.field) == (step.directory, step.field)]
    wrong = [
        each.location for each in neighbours if each.enters and layout.layers[each.enters].is_component == is_component
    ]
    fixes = fix_of(msg("move it to {}", proper), *moved([each for each in wrong if each], proper, layer.root))
    return replace(build_error(owner, message, entry.span, step.value), help=msg("move it to {}", proper), fixes=fixes)


RULE = Rule(
    "invalid-kustomization",
    msg("kustomize refuses a kustomization.yaml that it does not fully understand."),
    failure=check,
    cluster=check_top,
)
