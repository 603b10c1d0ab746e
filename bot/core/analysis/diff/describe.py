"""Writes the rendered diff of two fleets, and says what it could not compare."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from typing import get_args

from msgspec import Struct
from msgspec.structs import replace

from bot.core.analysis.diff import differences, versions
from bot.core.analysis.diff.changes import (
    DEFINITION,
    Action,
    Bump,
    Change,
    Changes,
    Passage,
    Remark,
    Risk,
    RiskKind,
    Subject,
)
from bot.core.analysis.diff.differences import comparable, without_hashes
from bot.core.analysis.diff.grouping import in_order, merged
from bot.core.analysis.diff.passages import Writer
from bot.core.analysis.diff.risks.compared import Compared
from bot.core.analysis.diff.risks.table import OF_A_BUMP, OF_A_CLUSTER
from bot.core.analysis.diff.rollout import Rollout
from bot.core.analysis.redaction.object_redactor import ObjectRedactor
from bot.core.analysis.redaction.secrets import Secrets
from bot.core.analysis.unseen.chart_gaps import named_gaps, touched_releases
from bot.core.flux.fleet import Fleet
from bot.core.flux.gaps import source_file_of
from bot.core.flux.helm.release import ChartObject, Release
from bot.core.flux.objects import FLUX_SOURCES, MadeObject, Object
from bot.core.memo import grouped
from bot.core.message import Message, listing, msg
from bot.core.model.change import ClusterChange, ObjectChange, cluster_changes
from bot.core.model.flux_objects import owner_id
from bot.core.model.pruning import hook_events, orphans
from bot.core.model.shared_manifests import shared_manifests
from bot.core.model.side import full_name, inputs_of, not_rendered, partly_unseen, release_name, unseen_entries
from bot.core.source.values import Data, mapping_at, text_at

_REENCRYPTED = Passage(
    "", (" # encrypted again with another data key, so a value of the same length may have changed",)
)
_MOST_VARIANTS = 16
_MOST_CHARTS = 20


def describe(head: Fleet, base: Fleet, secrets: Secrets) -> Changes:
    diff = _Diff(secrets, shared_manifests(cluster_changes(head, base).values()))
    listed = {gap.path for gap in named_gaps(head, base)}
    for name, change in cluster_changes(head, base).items():
        if change.is_new and base.tree.is_directory(name):
            diff.remark(name, msg("no cluster was found here in the base"))
        elif change.is_removed and head.tree.is_directory(name):
            diff.remark(name, msg("no cluster is found here after this change"))
        else:
            diff.add(change, listed)
    return diff.changes(head, base)


class _ObjectDiff(Struct, frozen=True):
    passages: tuple[Passage, ...]
    images: tuple[versions.Move, ...] = ()
    is_relabelled: bool = False


class _Diff:
    """Gathers the changes of all clusters."""

    def __init__(self, secrets: Secrets, manifests: Mapping[str, int]) -> None:
        self._secrets, self._manifests = secrets, manifests
        self._objects: list[Change] = []
        self._moves: dict[versions.Move, set[str]] = defaultdict(set)
        self._users: dict[versions.Move, set[str]] = defaultdict(set)
        self._risks: dict[tuple[RiskKind, Message], set[str]] = defaultdict(set)
        self._unjudged: dict[str, set[str]] = defaultdict(set)
        self._remarks: dict[tuple[Message, bool], set[str]] = defaultdict(set)
        self._affected: dict[str, set[tuple[str, str]]] = defaultdict(set)
        self._relabelled = 0
        self._written: dict[tuple[Action, str], list[tuple[object, _ObjectDiff]]] = defaultdict(list)

    def add(self, change: ClusterChange, listed: set[str]) -> None:
        """`listed` are the files whose HelmReleases the report names as not checked."""
        cluster, staying = change.after.cluster.name, orphans(change)
        reasons, shown = [], []
        for pair in (*change.objects, *_crd_changes(change)):
            variables = None
            if pair.old and pair.new and not pair.unseen_because:
                variables = change.why_variables_differ(pair.new) or change.why_variables_differ(pair.old)
            reasons.append(pair.unseen_because or variables)
            if not pair.unseen_because and self._add_object(pair, change, staying, bool(variables)):
                shown.append(pair)
        for release, move in versions.charts(change):
            self._add_move(cluster, move, self._secrets.redactor(release), release)
        unseen = [each.declaration for each in touched_releases(change) if each.objects is None]
        unchecked = {not_rendered(each) for each in unseen if source_file_of(each) in listed}
        distinct = dict.fromkeys(filter(None, (*reasons, *map(not_rendered, unseen), *_not_compared(change, shown))))
        for is_unchecked, alike in sorted(grouped(distinct, unchecked.__contains__).items()):
            for words in _with_charts_joined(alike, change):
                self.remark(cluster, words, is_unchecked=is_unchecked)
        self._add_risks(Compared(change, self._secrets))

    def remark(self, cluster: str, words: Message, *, is_unchecked: bool = False) -> None:
        self._remarks[self._secrets.message(words), is_unchecked].add(cluster)

    def changes(self, head: Fleet, base: Fleet) -> Changes:
        owners = (owner for fleet in (base, head) for cluster in fleet.affected for owner in cluster.kustomizations)
        affected = in_order({name: len(objects) for name, objects in self._affected.items()}, owners)
        masked, rollout, bumps = self._secrets.name, Rollout(head, self._secrets), []
        for move, where in sorted(self._moves.items()):
            bump, users = Bump(*move, tuple(sorted(where))), self._users[move]
            bumps.append(bump := replace(bump, elsewhere=rollout.elsewhere(bump, users)))
            for kind, detect in OF_A_BUMP.items():
                if words := detect(bump, bool(users)):
                    self._risks[kind, words] |= where
        risks = [Risk(kind, words, tuple(sorted(where))) for (kind, words), where in self._risks.items()]
        return Changes(
            tuple(bumps),
            merged(self._objects),
            self._relabelled,
            tuple(Remark(words, tuple(sorted(where)), flag) for (words, flag), where in self._remarks.items()),
            tuple(replace(each, name=masked(each.name), after=(*map(masked, each.after),)) for each in affected),
            (*sorted(risks, key=lambda each: get_args(RiskKind).index(each.kind)), *self._unknown_risks()),
        )

    def _add_risks(self, compared: Compared) -> None:
        """Flux does nothing to a cluster whose directory goes."""
        change, cluster = compared.change, compared.change.after.cluster.name
        for kind, detect in OF_A_CLUSTER.items() if not change.is_removed else ():
            for words in detect(compared):
                self._risks[kind, self._secrets.message(words)].add(cluster)
        for old, new in compared.releases:
            if not new.is_judged or (old and not old.is_judged):
                self._unjudged[self._secrets.name(full_name(new.declaration))].add(cluster)

    def _unknown_risks(self) -> Iterator[Risk]:
        """So that a change which could not be seen never reads as one with no risk."""
        clusters = set[str]().union(*self._unjudged.values(), *self._remarks.values())
        if names := sorted(self._unjudged):
            noun = msg("HelmReleases") if names[1:] else msg("HelmRelease")
            words = msg("preflux could not see all that changes in the objects of {} {}", noun, listing(names))
            yield Risk("unknown", words, tuple(sorted(clusters)))
        elif clusters:
            yield Risk("unknown", msg("preflux could not see all that changes"), tuple(sorted(clusters)))

    def _add_object(
        self, pair: ObjectChange, change: ClusterChange, staying: dict[Object, Message], has_one_sided_variable: bool
    ) -> bool:
        """Whether there is anything to show."""
        cluster, subject = change.after.cluster.name, pair.versions[-1]
        redactor = self._secrets.redactor(*pair.versions)
        action: Action = "changed" if pair.old and pair.new else "added" if pair.new else "removed"
        # Most objects are the same in many clusters, and comparing costs far less than writing.
        inputs = redactor, has_one_sided_variable, [(each.data, _manager(each)) for each in pair.versions]
        written = self._written[action, subject.id]
        if not (diff := next((diff for other, diff in written[-_MOST_VARIANTS:] if other == inputs), None)):
            written.append((inputs, diff := _diff_of(pair, change, redactor, has_one_sided_variable)))
        self._relabelled += diff.is_relabelled
        for move in (*diff.images, *versions.sources(pair, change)):
            self._add_move(cluster, move, redactor, subject)
        if action == "changed" and not diff.passages:
            return False
        kind, name, release = map(redactor.text, (subject.kind, full_name(subject), release_name(subject)))
        named = Subject(cluster, kind, name, release, self._manifests.get(subject.id, 0))
        if reason := staying.get(subject):
            self._objects.append(Change("orphaned", (named,), (), self._secrets.message(reason)))
        else:
            self._objects.append(Change(action, (named,), diff.passages, hook=_as_a_hook(pair, change)))
        for each in pair.versions:
            self._affected[each.owner.id].add((cluster, each.id))
        return True

    def _add_move(self, cluster: str, move: versions.Move, redactor: ObjectRedactor, user: Object) -> None:
        what, name, old, new = move
        move = what, redactor.text(name), *versions.briefly(redactor.text(old), redactor.text(new))
        self._moves[move].add(cluster)
        if what != "image" or not isinstance(user, ChartObject):
            self._users[move].add(user.name)


def _as_a_hook(pair: ObjectChange, change: ClusterChange) -> Message | None:
    """Helm does not update a hook. It makes it anew at the events that the hook names."""
    hook = pair.versions[-1]
    if not (isinstance(hook, ChartObject) and hook.is_hook):
        return None
    if pair.new is None:
        return msg("it no longer runs")
    action = "upgrade" if change.earlier(hook.maker) else "install"
    events, spec = hook_events(hook), mapping_at(hook.maker.data, "spec")
    if mapping_at(spec, action).get("disableHooks") is True:
        return msg("it does not run at this {}, which has {}", Message((action,)), "disableHooks")
    if running := [each for each in (f"pre-{action}", f"post-{action}", "test") if each in events]:
        return msg("it runs at this {}, as {}", Message((action,)), listing(running))
    return msg("it does not run at this {}", Message((action,)))


def _with_charts_joined(reasons: Sequence[Message], change: ClusterChange) -> list[Message]:
    """All charts that were not rendered share one sentence."""
    sides = (change.before, change.after) if len(reasons) > 1 else ()
    releases = (each for side in sides for each in side.cluster.objects_with_charts() if each.kind == "HelmRelease")
    names = {not_rendered(each): full_name(each) for each in releases}
    charts = sorted(names[each] for each in reasons if each in names)
    if len(charts) < 2:
        return list(reasons)
    shared = msg("the charts of HelmReleases {} were not rendered", listing(charts, _MOST_CHARTS))
    return [*(each for each in reasons if each not in names), shared]


def _not_compared(change: ClusterChange, shown: Sequence[ObjectChange]) -> Iterator[Message]:
    """Builds that one side sees less of, and unseen builds and charts that the `shown` changes feed into."""
    base, head = change.before, change.after
    yield from filter(None, (head.why_it_sees_less(owner, base) for owner in head.owners.values()))
    for owner in base.owners.values():
        if unseen_entries(owner) - unseen_entries(head.owner_like(owner)):
            yield partly_unseen(owner)
    touched = {each.reference for pair in shown for each in pair.versions}
    now, gone = [pair.new for pair in shown if pair.new], [pair.old for pair in shown if pair.old and not pair.new]
    if any(each.group == FLUX_SOURCES or each.kind in ("ConfigMap", "Secret") for each in (*now, *gone)):
        now = list(head.cluster.objects_with_charts())
    for side, objects in ((head, now), (base, gone)):
        for each in objects:
            if each.is_flux_kustomization and owner_id(each) not in side.owners:
                reason = side.not_built(owner_id(each))
            elif each.kind == "HelmRelease" and side.chart_objects(each) is None:
                reason = not_rendered(each)
            else:
                continue
            if not touched.isdisjoint([each.reference, *inputs_of(each)]):
                yield reason


def _crd_changes(change: ClusterChange) -> Iterator[ObjectChange]:
    """To the CRDs in a chart's `crds/` directory. Helm never deletes one, and updates one only if told to.

    One that Git or a template holds too is left to `change.objects`.
    """
    clusters = change.before.cluster, change.after.cluster
    rendered = cache(lambda: {each.id for cluster in clusters for each in cluster.objects_with_charts()})
    unseen = {each.new for each in change.objects if each.unseen_because and not each.old}
    for release in (each for each in change.after.cluster.releases if each.crds or each.first_crds):
        earlier = change.earlier_release(release)
        is_same = earlier and (earlier.crds, earlier.first_crds) == (release.crds, release.first_crds)
        if is_same or release.declaration in unseen or (earlier and earlier.objects is None):
            continue
        known, updated = _crds(earlier) if earlier else {}, {text_at(each, "metadata", "name") for each in release.crds}
        for key, new in _crds(release).items():
            is_changed = key not in known or (new.name in updated and known[key].data != new.data)
            if is_changed and key not in rendered():
                yield ObjectChange(known.get(key), new)


def _crds(release: Release) -> dict[str, ChartObject]:
    maker = release.declaration
    made = (
        ChartObject(data, maker.owner, maker.position, maker=maker, template="crds")
        for data in (*release.first_crds, *release.crds)
    )
    return {each.id: each for each in made}


def _diff_of(
    pair: ObjectChange, change: ClusterChange, redactor: ObjectRedactor, has_one_sided_variable: bool
) -> _ObjectDiff:
    old, new = pair.old, pair.new
    if not (old and new):
        body = _body(new) if new else None
        is_empty = not body or body == {"apiVersion": "v1"}
        return _ObjectDiff(() if is_empty else (Writer(without_hashes(body, change), redactor).whole(),))
    every = differences.real_differences(old, new, change, has_one_sided_variable)
    unsure = {each.field for each in differences.maybe_reencrypted(pair, every)}
    found = [each for each in every if not differences.is_version_or_checksum(each, new) and each.field not in unsure]
    if new.kind == DEFINITION:  # a summary shows only its first lines
        found.sort(key=lambda each: (each.field[-1] == "description", each.field[0] == "metadata"))
    passages = [*Writer(without_hashes(comparable(new), change), redactor).passages(found)] if found else []
    passages += [_REENCRYPTED] if unsure else []
    if (was := _manager(old)) != (now := _manager(new)):
        passages.append(Passage("applied by", (f"-{redactor.text(was)}", f"+{redactor.text(now)}")))
    return _ObjectDiff(tuple(passages), tuple(versions.images(pair, found, redactor)), bool(every and not passages))


def _body(rendered: Object) -> Data:
    """Of an added object: what its heading does not say. A definition goes without its schemas."""
    data = comparable(rendered)
    metadata = {key: value for key, value in mapping_at(data, "metadata").items() if key not in ("name", "namespace")}
    data = {key: value for key, value in (data | {"metadata": metadata}).items() if key != "kind" and value != {}}
    if rendered.kind == DEFINITION and isinstance(served := mapping_at(data, "spec").get("versions"), list):
        brief = [{key: mapping_at(each).get(key) for key in ("name", "served", "storage")} for each in served]
        return data | {"spec": data["spec"] | {"versions": brief}}
    return data


def _manager(rendered: Object) -> str:
    if isinstance(rendered, MadeObject):
        return f"{rendered.maker.kind} {full_name(rendered.maker)}"
    return "the cluster's root" if rendered.owner.is_root else f"Kustomization {rendered.owner.id}"
