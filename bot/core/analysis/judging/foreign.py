"""Keeps findings and fixes out of the files of other sources: a fault there stands at the line that brings it in."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property

from msgspec.structs import replace

from bot.core.analysis.redaction.secrets import Secrets
from bot.core.flux.artifact.addresses import pin_of
from bot.core.flux.fleet import Fleet
from bot.core.flux.gaps import home_of
from bot.core.flux.objects import Kustomization
from bot.core.message import msg
from bot.core.rules.finding import Finding
from bot.core.source.location import Location
from bot.core.source.text import Span
from bot.core.source.tree import ROOT, File, is_foreign, is_within


class Border:
    def __init__(self, fleet: Fleet, base: Fleet | None) -> None:
        self._fleet, self._base = fleet, base

    def relocate_to_repo(self, finding: Finding) -> Finding:
        path, is_abroad = finding.span.path, is_foreign(finding.span.path)
        fixes = tuple(
            fix
            for fix in finding.candidates
            if all(
                each.path in self._fleet.tree.files if is_abroad else not is_foreign(each.path) for each in fix.edits
            )
        )
        if not is_abroad:
            return finding if len(fixes) == len(finding.candidates) else replace(finding, fixes=fixes)
        file = self._file_at(path, finding.owner)
        first = file.text.line_of(finding.span.start) if file else 1
        # The report masks by the lines that it shows, and it will not show these.
        finding = self._secrets.finding(replace(finding, fixes=fixes), file)
        note = msg("it is in another source, at {}", f"{path}:{first}")
        return replace(
            finding,
            place=self._entrance(path, finding.owner),
            field=f"{finding.field} {finding.subject or path}",  # several faults come in by one line
            label=msg("this brings it in"),
            notes=(note, *finding.notes),
            help=msg("mend it there, patch it here, or take another revision"),
            example="",
        )

    @cached_property
    def _secrets(self) -> Secrets:
        return Secrets(self._fleet)

    def _file_at(self, path: str, owner: Kustomization | None) -> File | None:
        own = [each.built.layout.files for each in (owner.lineage() if owner else ()) if each.built]
        everywhere = [*own, *(cluster.files for cluster in self._fleet.affected)]
        return next((files[path] for files in everywhere if path in files), None)

    def _entrance(self, path: str, owner: Kustomization | None) -> Span:
        """Of the lines that bring the file in, one that the change edits; else the nearest."""
        everyone = [each for cluster in self._fleet.affected for each in cluster.kustomizations]
        # A rule that compares may give the base's Kustomization, whose lines are not the head's.
        owner = next(
            (each for each in everyone if owner and (each.cluster, each.id) == (owner.cluster, owner.id)), owner
        )
        owners = [*(owner.lineage() if owner else ()), *everyone]
        reader = next((each for each in owners if each.built and path in each.built.layout.files), owner)
        for each in reader.lineage() if reader else ():
            places = [place for place in self._entrances(path, each) if place and not place.file.is_foreign]
            if places:
                return next(filter(self._is_new, places), places[0]).span
            path = _declared_in(each, self._fleet)
        return Span(home_of(reader) if reader else ROOT)

    def _entrances(self, path: str, owner: Kustomization) -> Iterator[Location | None]:
        locate, layout = self._fleet.locate, owner.built and owner.built.layout
        names = [name for name, file in layout.artifact.files.items() if file.path == path] if layout else []
        # A step comes before those of the layer that it enters, so going back leads from nested bases outwards.
        for step in reversed(layout.steps) if layout else ():
            for fetch in step.fetches:
                if any(is_within(name, fetch.root) for name in names):
                    names.append(step.directory)
                    if (place := locate.step(owner, step, fetch.field)) and not place.file.is_foreign:
                        yield place
                        return
        yield locate.spec(owner, ("spec", "path"))
        if owner.foreign:
            source = owner.foreign.source
            pin = pin_of(source.data.get("spec"))
            yield locate.field(source, ("spec", "ref", pin[0])) if pin else None
            yield locate.field(source, ("spec", "url"))

    def _is_new(self, place: Location) -> bool:
        earlier = self._base and self._base.tree.files.get(place.file.path)
        return not earlier or place.file.text.content_of(place.line) not in earlier.text.chars.splitlines()


def _declared_in(owner: Kustomization, fleet: Fleet) -> str:
    place = fleet.locate.spec(owner, ("kind",))
    return place.file.path if place else ""
