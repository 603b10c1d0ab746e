"""Finds the entries of `patches` or `images` that act on nothing, wherever a cluster uses them."""

from __future__ import annotations

import re
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from functools import cached_property, partial
from itertools import product, takewhile
from typing import Any, NamedTuple

from bot.core.fixes.fields.editor import FieldEditor
from bot.core.fixes.fix import Fix, fix_of
from bot.core.fixes.shared_edits import removed, rewrite
from bot.core.flux.build.layout import Step
from bot.core.flux.build.result import Built
from bot.core.flux.build.shape import KUSTOMIZATION
from bot.core.flux.entry.file_index import commented_entries
from bot.core.flux.fleet import Cluster, Fleet
from bot.core.flux.helm.release import Release
from bot.core.flux.objects import FLUX_KUSTOMIZE, Kustomization, MadeObject, Object
from bot.core.memo import digest_of, grouped, once_for_each, reachable
from bot.core.message import Message, listing, msg
from bot.core.model.inventory import inventory_of
from bot.core.rules.finding import Consequence, Finding, span_of
from bot.core.source.location import Location
from bot.core.source.tree import File, clamp
from bot.core.source.values import Field, list_at, mapping_at, text_at

_MAKES_UNSEEN_OBJECTS = ("generators", "helmCharts")


class Reach:
    """The objects that the `patches` or `images` of one kustomization, or of one post-renderer, can act on."""

    def __init__(self, objects: Sequence[Object], steps: Sequence[Step] = (), later: Sequence[Step] = ()) -> None:
        self._objects = objects
        self.steps = steps
        """The steps of the layers that produce the objects."""
        self.later = later
        """The steps that act on the objects from this list on, the outermost layer first."""

    @cached_property
    def files(self) -> dict[str, File]:
        files = self._objects[0].built.layout.artifact.files if self.steps else {}
        return {name: files[name] for step in self.steps for name in step.reads}

    @cached_property
    def objects(self) -> list[Object]:
        """The objects in their final form, after the whole build."""
        origins = {"", *self.files}
        return [each for each in self._objects if not self.steps or each.printed.origin in origins]

    @cached_property
    def commented_text(self) -> str:
        """The text of the files that are commented out of a kustomization. People keep their patches for later."""
        texts = []
        for directory, file in {step.directory: step.file for step in self.steps if step.file}.items():
            artifact = self._objects[0].built.layout.artifact
            for entry in commented_entries(file):
                path = clamp(f"{directory}/{entry}")
                texts += [it.text.chars for it in map(artifact.files.get, (path, *artifact.children(path))) if it]
        return "\n".join(dict.fromkeys(texts))


class Entry(NamedTuple):
    value: Any
    owner: Kustomization
    reach: Reach
    locate: Callable[[Field], Location | None]
    step: Step | None = None
    release: Release | None = None
    """Set instead of `step` for an entry of a post-renderer."""

    def finding(self, message: Message, field: Field, name: str) -> Finding:
        """Whoever edits the entry expects an effect, so its contents are in the finding's identity."""
        contents = [self.reach.files[each].blob.digest for each in self.step.reads] if self.step else []
        return Finding(
            Consequence.MISTAKE,
            message,
            lambda: span_of(self.locate(field), self.owner),
            self.owner,
            field=f"{name} {digest_of(self.value, contents)[:8]}",
            outcome=msg("Flux will deploy the objects without it"),
            help=msg("correct what it names, or remove it"),
            merge_key=name,
            group_key=name,
            needs_all_clusters=True,
        )

    def correction(
        self, field: Field, values: Mapping[str, str], meant: Sequence[Object], cluster: Cluster, fleet: Fleet
    ) -> tuple[Fix, ...]:
        """Makes the entry match `meant` by writing `values` in the mapping at `field`. An empty one removes its key."""
        edits = []
        for key, new in values.items():
            place, old = self.locate((*field, key)), text_at(self.value, *field, key)
            if not (place and place.scalar and place.scalar.text == old):
                return ()
            edits.append(rewrite(place, old, new) if new else removed(place))
        written = [each for each in values.values() if each]
        title = msg("write {}", listing(written)) if written else msg("remove the {}", listing(values))
        changes = (it for each in meant for it in FieldEditor(each, cluster, fleet).changed_with_it())
        return fix_of(title, *edits, changes=changes)


def may_render_more(release: Release | None, text: str) -> bool:
    """Whether a template that holds `text` may render more in the cluster, through a lookup or an unknown value."""
    if not (release and release.prepared):
        return False
    templates, unknown = release.prepared.templates, {str(step) for path in release.values.unknowns for step in path}
    files = release.prepared.tree.files
    names = [name for name, file in files.items() if "templates/" in name and text in file.text.chars]
    # A template that defines a single object cannot render more once that object is rendered.
    rendered = {each.template for each in release.objects or () if each.kind == text}
    pending = [name for name in names if name not in rendered or files[name].text.chars.count("\nkind:") > 1]
    asks = templates.asks_cluster(pending) or "APIVersions" in templates.reached_from(pending)
    return asks or any(templates.may_choose_by(name, unknown) for name in names)


def unmatched_entries(
    cluster: Cluster,
    fleet: Fleet,
    fields: Sequence[str],
    name_of: Callable[[Any], Hashable],
    may_match: Callable[[Entry], bool],
) -> Iterator[Entry]:
    """`name_of` returns what an entry targets. It returns nothing if the entry names no single thing, to skip it.

    An entry that is used many times, through a component or a patch of many Flux objects, needs to match only once.
    """
    unmatched: dict[Hashable, list[Entry]] = {}
    excused = set()
    for use in (*_of_builds(cluster, fleet, fields), *_of_releases(cluster, fleet, fields)):
        if name := name_of(use.value):
            key = (step.file.path, step.field, step.position) if (step := use.step) and step.file else name
            if key in excused or not (entry := use.entry()) or may_match(entry):
                excused.add(key)
            else:
                unmatched.setdefault(key, []).append(entry)
    return (entry for key, entries in unmatched.items() if key not in excused for entry in entries)


class _Use(NamedTuple):
    """One use of an entry, by one build or release."""

    value: Any
    step: Step | None = None
    entry: Callable[[], Entry | None] = lambda: None
    """Returns None if preflux did not see everything that the entry can act on."""


def _of_builds(cluster: Cluster, fleet: Fleet, fields: Sequence[str]) -> Iterator[_Use]:
    for owner in cluster.kustomizations:
        if owner.built and (steps := [each for each in owner.built.layout.steps if each.field in fields]):
            build = _Build(owner, owner.built, cluster, fleet)
            yield from (_Use(each.value, each, partial(build.entry, each)) for each in steps)
    built = {each.declaration for each in cluster.kustomizations if each.built}
    for each in inventory_of(cluster).of_kind(FLUX_KUSTOMIZE, "Kustomization"):
        if each not in built:
            yield from (_Use(value) for field in fields for value in list_at(each.data, "spec", field))


@once_for_each
def _built_objects(cluster: Cluster) -> dict[Kustomization, list[Object]]:
    return grouped((each for each in cluster.objects if not isinstance(each, MadeObject)), lambda each: each.owner)


class _Build:
    def __init__(self, owner: Kustomization, built: Built, cluster: Cluster, fleet: Fleet) -> None:
        self._owner, self._layout, self._cluster, self._fleet = owner, built.layout, cluster, fleet
        self._reaches: dict[tuple[str, str], Reach | None] = {}
        self._unseen = {each.step for each in built.unseen}
        self._may_differ = bool(built.faults or (owner.external and owner.external.may_catch_up))

    def entry(self, step: Step) -> Entry | None:
        """None unless the step is in this repository, and preflux sees every object that it may be meant for."""
        may_have_other_users = self._owner.is_tentative and self._layout.layers[step.directory].is_component
        if self._may_differ or may_have_other_users or (step.file and step.file.is_external):
            return None
        if (key := (step.directory, step.field)) not in self._reaches:
            self._reaches[key] = self._reach(*key)
        locate, reach = partial(self._fleet.locate.step, self._owner, step), self._reaches[key]
        return Entry(step.value, self._owner, reach, locate, step) if reach else None

    def _reach(self, directory: str, field: str) -> Reach | None:
        """A component acts on the objects of the kustomization that includes it."""
        layers, (of_layer, entering) = self._layout.layers, self._steps

        def including(at: str) -> Iterator[str]:
            return (step.directory for step in entering.get(at, ()))

        tops = reachable([directory], lambda at: including(at) if layers[at].is_component else ())
        below = reachable(tops, lambda at: (step.enters for step in of_layer.get(at, ()) if step.enters))
        above = sorted(reachable([directory], including), key=self._layer_order.__getitem__)
        steps, outer = ([step for at in each for step in of_layer.get(at, ())] for each in (sorted(below), above))
        earlier = set(takewhile(lambda each: each != field, KUSTOMIZATION))
        later = [step for step in outer if step.directory != directory or step.field not in earlier]
        is_seen = not any(step in self._unseen or step.field in _MAKES_UNSEEN_OBJECTS for step in steps)
        objects = _built_objects(self._cluster).get(self._owner)
        return Reach(objects, steps, later) if objects and is_seen else None

    @cached_property
    def _steps(self) -> tuple[dict[str, list[Step]], dict[str | None, list[Step]]]:
        """The steps by the directory that they are in, and by the directory that they include."""
        steps = self._layout.steps
        return grouped(steps, lambda step: step.directory), grouped(steps, lambda step: step.enters)

    @cached_property
    def _layer_order(self) -> dict[str, int]:
        """A layer sorts after the first layer that includes it."""
        return {directory: at for at, directory in enumerate(self._layout.layers)}


def _of_releases(cluster: Cluster, fleet: Fleet, fields: Sequence[str]) -> Iterator[_Use]:
    for release in cluster.releases:
        declaration = release.declaration
        if not (renderers := list_at(declaration.data, "spec", "postRenderers")):
            continue
        reach, is_seen = Reach(release.objects or ()), _is_fully_rendered(release)
        for number, field in product(range(len(renderers)), fields):
            for position, value in enumerate(list_at(renderers[number], "kustomize", field)):
                at = ("spec", "postRenderers", number, "kustomize", field, position)
                entry = partial(Entry, value, declaration.owner, reach, partial(_locate_below, fleet, declaration, at))
                yield _Use(value, None, partial(entry, release=release)) if is_seen else _Use(value)


def _locate_below(fleet: Fleet, holder: Object, entry: Field, field: Field) -> Location | None:
    return fleet.locate.field(holder, (*entry, *field))


def _is_fully_rendered(release: Release) -> bool:
    """preflux keeps only the post-renderers' output, so this is False if one of them may remove or rename an object."""
    renderers = str(mapping_at(release.declaration.data, "spec")["postRenderers"])
    hides = re.search(r"\$patch\W+delete|/metadata/name\b|/kind\b", renderers)
    if release.objects is None or hides or release.doubt or release.faults or release.values.open_because:
        return False
    # Only some versions of Flux give hooks to post-renderers. An entry that matches a hook counts as matched.
    return all(
        text_at(each.data, "metadata", "name") and (each.is_hook or not each.in_doubt) for each in release.objects
    )
