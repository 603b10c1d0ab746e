"""Adapts the findings whose text is not plainly in Git: it is in another source, or a controller makes it."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from functools import cached_property

from msgspec.structs import replace

from bot.core.analysis.redaction.secrets import Secrets
from bot.core.fixes.fix import Fix
from bot.core.flux.artifact.source_spec import pin_of
from bot.core.flux.fleet import Cluster, Fleet
from bot.core.flux.gaps import source_file_of
from bot.core.flux.helm.release import ChartObject
from bot.core.flux.objects import Kustomization, Object
from bot.core.flux.resource_sets.member import SetMember, makers_of
from bot.core.memo import once_for_each
from bot.core.message import msg
from bot.core.rules.finding import Consequence, Finding
from bot.core.settings.model import FILE_NAME
from bot.core.source.alignment import line_diff
from bot.core.source.edits import Edit
from bot.core.source.location import Location, roots_of
from bot.core.source.removed_lines import RemovedLines, removed_at
from bot.core.source.text import Span
from bot.core.source.tree import ROOT, is_external, is_within

_TEMPLATE_ACTION = re.compile(r"<<.*?>>", re.DOTALL)


def subject_of(finding: Finding, cluster: Cluster) -> Object | None:
    return _objects_by_id(cluster).get((finding.owner.id, finding.subject)) if finding.owner else None


@once_for_each
def _objects_by_id(cluster: Cluster) -> dict[tuple[str, str], Object]:
    return {(each.owner.id, each.id): each for each in reversed(list(cluster.objects_with_charts()))}


class Relocator:
    """It serves the findings of one cluster."""

    def __init__(self, cluster: Cluster, fleet: Fleet, base: Fleet | None) -> None:
        self._cluster, self._fleet, self._base = cluster, fleet, base
        self._has_external_files = any(map(is_external, cluster.files))
        self._set_members = [each for each in cluster.objects if isinstance(each, SetMember)]
        self._has_makers = bool(self._set_members) or any(each.objects for each in cluster.releases)

    def relocated(self, finding: Finding) -> Finding:
        if self._has_external_files or finding.needs_base:
            finding = self._in_repository(finding)
        if not self._has_makers:
            return finding
        made = subject_of(finding, self._cluster)
        if finding.fixes:
            finding = self._with_fixes(finding, self._through_makers)
        if isinstance(made, SetMember):
            outcome = msg("the Flux Operator will fail to apply {}", made.maker.title)
        elif isinstance(made, ChartObject) and not finding.needs_base:
            outcome = msg("{} will fail", made.maker.title)
        else:
            return finding
        finding = finding.noted(msg("{} makes it", made.maker.title))
        keeps_own = finding.outcome or finding.consequence is Consequence.MISTAKE
        return finding if keeps_own else replace(finding, outcome=outcome)

    def _with_fixes(self, finding: Finding, adapted: Callable[[Fix], Fix | None]) -> Finding:
        """Fixes that are not worked out yet stay so."""

        def fixes() -> tuple[Fix, ...]:
            return tuple(filter(None, map(adapted, finding.candidates)))

        return replace(finding, fixes=fixes if callable(finding.fixes) else fixes())

    def _through_makers(self, fix: Fix) -> Fix | None:
        """To change what a ResourceSet or a chart makes, a fix edits the maker or its inputs, so those change too."""
        changes = set(fix.changes)
        if makers := {each.maker for each in changes if isinstance(each, ChartObject)}:
            releases = [each for each in self._cluster.releases if each.declaration in makers]
            changes.update(makers, (layer.holder for each in releases for layer in each.values.layers))
        members = [each for each in changes if isinstance(each, SetMember)]
        if members and (any(each.is_from_text for each in members) or any(map(self._replaces_action, fix.edits))):
            return None
        changes.update(maker for each in members for maker in makers_of(each))
        siblings = [each for each in self._set_members if not changes.isdisjoint(makers_of(each))]
        providers = [holder for each in members for holder, _ in each.inputs.written.values()]
        return replace(fix, changes=frozenset(changes.union(siblings, providers)))

    def _replaces_action(self, edit: Edit) -> bool:
        """The rule saw what `<< ... >>` gives for one set of inputs, and would write that in for all of them."""
        file = self._fleet.tree.files.get(edit.path)
        actions = _TEMPLATE_ACTION.finditer(file.text.chars) if file else ()
        return any(edit.start < each.end() and each.start() < edit.end and each[0] not in edit.text for each in actions)

    def _in_repository(self, finding: Finding) -> Finding:
        """A fault in another source's file moves to the line that brings the file in. No fix edits such a file."""
        path, own_files = finding.span.path, self._fleet.tree.files

        def is_editable(edit: Edit) -> bool:
            return edit.path in own_files if is_external(path) else not is_external(edit.path)

        finding = self._with_fixes(finding, lambda fix: fix if all(map(is_editable, fix.edits)) else None)
        if not is_external(path):
            return finding
        file = self._cluster.files.get(path)
        line = file.text.line_of(finding.span.start) if file else 1
        # The report finds the values to mask in the file that it shows, and it will not show this one.
        masked = self._secrets.finding(finding, file)
        moved = replace(
            masked,
            place=self._entrance(path, finding.owner),
            field=f"{finding.field} {finding.subject or path}",  # one line may bring in several faults
            group_key="",
            label=msg("this brings it in"),
            removed=None,
            notes=(msg("it is outside this repository, at {}", f"{path}:{line}"), *masked.notes),
            help=msg("fix it there, patch it here, or use another version of that source"),
            example="",
        )
        if not is_external(moved.span.path):
            return moved
        notes = (msg("it is in the repository that deploys this one, at {}", f"{path}:{line}"), *masked.notes)
        moved = replace(moved, label=None, notes=notes, help=msg("repair it here, or in that repository"))
        # Its place here depends on the change, so that must not tell an old fault from a new one.
        return self._out_of_fleet(replace(moved, subject=finding.subject or path))

    def _out_of_fleet(self, finding: Finding) -> Finding:
        """No line of this repository brings in the fleet's files, so it stands at our object or at the likely cause."""
        subject = subject_of(finding, self._cluster)
        if subject and not is_external(source_file_of(subject)):
            origin = self._fleet.locate.origin(subject)
            place = origin.nearest(("metadata", "name")).span if origin and not origin.file.is_external else None
            return replace(finding, place=place or Span(source_file_of(subject)))
        builds_ours = finding.stops_build and finding.owner is not None and not finding.owner.external
        place, removed = self._likely_cause
        return replace(finding, place=place, removed=removed, is_foreign=not builds_ours)

    @cached_property
    def _likely_cause(self) -> tuple[Span, RemovedLines | None]:
        """The first edit, if the change alters just one file that the cluster reads. Else the setting `fleet`."""
        tree, earlier = self._fleet.tree, self._base and self._base.tree
        read = [path for path in self._cluster.files if not is_external(path)]
        if earlier and all(path in tree.files for path in earlier.files):
            pairs = ((earlier.files.get(path), tree.files[path]) for path in read)
            changed = [(old, new) for old, new in pairs if not old or old.blob.digest != new.blob.digest]
            if len(changed) == 1 and (old := changed[0][0]) and (edits := line_diff(old, new := changed[0][1]).edits):
                line = min(edits[0].new.start + 1, len(new.text.lines))
                removed = None if edits[0].new else removed_at(old, edits[0].old.start + 1, tree)
                return Span(new.path, new.text.start_of(line), new.text.end_of(line)), removed
        root = next(roots_of(tree.files[FILE_NAME]), None) if FILE_NAME in tree.files else None
        return root.nearest(("fleet",)).key_span if root else Span(FILE_NAME), None

    @cached_property
    def _secrets(self) -> Secrets:
        return Secrets(self._fleet)

    def _entrance(self, path: str, owner: Kustomization | None) -> Span:
        """Of the lines that bring the file in, one that the change edits; else the nearest."""
        everyone = self._cluster.kustomizations
        # A rule of changes may give the base's Kustomization, whose lines are not the head's.
        owner = next((each for each in everyone if owner and each.id == owner.id), owner)
        owners = [*(owner.lineage() if owner else ()), *everyone]
        reader = next((each for each in owners if each.built and path in each.built.layout.files), owner)
        for each in reader.lineage() if reader else ():
            if places := [place for place in self._entrances(path, each) if place and not place.file.is_external]:
                return next(filter(self._is_new, places), places[0]).span
            declaration = self._fleet.locate.spec(each, ("kind",))
            path = declaration.file.path if declaration else ""
        return Span(source_file_of(reader) if reader else ROOT)

    def _entrances(self, path: str, owner: Kustomization) -> Iterator[Location | None]:
        locate, layout = self._fleet.locate, owner.built and owner.built.layout
        names = [name for name, file in layout.artifact.files.items() if file.path == path] if layout else []
        # A step comes before those of the layer that it enters, so going back leads from nested bases outwards.
        for step in reversed(layout.steps) if layout else ():
            for fetch in step.fetches:
                if any(is_within(name, fetch.root) for name in names):
                    names.append(step.directory)
                    if (place := locate.step(owner, step, fetch.field)) and not place.file.is_external:
                        yield place
                        return
        yield locate.spec(owner, ("spec", "path"))
        if owner.external and owner.external.source:
            source = owner.external.source
            pin = pin_of(source.data.get("spec"))
            yield locate.field(source, ("spec", "ref", pin[0])) if pin else None
            yield locate.field(source, ("spec", "url"))

    def _is_new(self, place: Location) -> bool:
        earlier = self._base and self._base.tree.files.get(place.file.path)
        return not earlier or place.file.text.content_of(place.line) not in earlier.text.chars.splitlines()
