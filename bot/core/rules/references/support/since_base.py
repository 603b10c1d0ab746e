"""Evidence from the base about a dangling reference: it resolved there, or all others of its kind did.

`absent_targets` may warn about the same reference. The two findings have one place, so they are shown as one, which may
be an error.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Hashable, Iterator
from functools import cached_property, partial

from msgspec.structs import replace

from bot.core.flux.fleet import Fleet
from bot.core.flux.gaps import source_file_of
from bot.core.flux.helm.release import ChartObject, is_helm_release
from bot.core.flux.objects import Object
from bot.core.message import Message, msg
from bot.core.model.change import ClusterChange, cluster_changes
from bot.core.model.flux_objects import is_flux_group
from bot.core.model.inventory import Likelihood, is_applied_here
from bot.core.model.key import ObjectKey
from bot.core.model.makers import made_by, outlives_maker
from bot.core.model.pruning import is_surely_pruned, why_kept
from bot.core.model.side import Side
from bot.core.model.unseen_parts import DATA_KINDS, UnseenPart
from bot.core.rules.finding import Consequence, Finding
from bot.core.rules.references.support.dangling import MADE_ELSEWHERE, ONLY_ABSENT, Absence, Reader, absences
from bot.core.rules.references.support.evidence import APPLIED_BY_HAND, Evidence
from bot.core.rules.references.support.refs import ObjectRef
from bot.core.rules.references.table.row import OutsideGit
from bot.core.settings.model import FILE_NAME
from bot.core.source.values import leaves, mapping_at, text_at

_FEWEST_IN_GIT = 2
"""It takes this many objects of a kind to show that a team keeps that kind in Git."""
_NEEDED_ONCE = ("StorageClass", "PersistentVolume")


def broken_by(read: Reader, change: ClusterChange) -> Iterator[Finding]:
    return _Comparison(read, change).findings()


def lacking_in_new_clusters(read: Reader, head: Fleet, base: Fleet) -> Iterator[Finding]:
    """What another cluster that deploys the same file keeps in Git. A copy of a cluster easily leaves that out."""
    for cluster in (each.after.cluster for each in cluster_changes(head, base).values() if each.is_new):
        for each in absences(read(cluster).dangling, cluster, head):
            is_suspect = each.is_seen_enough and each.is_chosen_by_author and each.is_unexplained
            if is_suspect and not each.evidence and (evidence := each.in_another_cluster()):
                yield from each.findings(evidence)


class _Comparison:
    def __init__(self, read: Reader, change: ClusterChange) -> None:
        self._change, self._before, self._after = change, change.before.inventory, change.after.inventory
        self._old_refs, self._refs = read(change.before.cluster), read(change.after.cluster)
        self._gone: dict[ObjectKey, Object] = {}
        self._added: dict[ObjectKey, Object] = {}
        """Both map a key to the object itself, or to its maker."""
        for each in change.objects:
            old, new = _keys_of(each.old, change.before), _keys_of(each.new, change.after)
            self._gone |= {key: source for key, source in old.items() if key not in new}
            self._added |= {key: source for key, source in new.items() if key not in old}

    def findings(self) -> Iterator[Finding]:
        after, new_refs = self._change.after, self._new_dangling_refs()
        # Most changes only edit values. Returning here saves reading all of the cluster's references.
        if not (wanted := self._gone.keys() | {ref.target for ref in new_refs}):
            return
        in_values = self._refs.dangling_in_values(sorted({key.namespace for key in wanted}))
        dangling = (ref for ref in (*self._refs.dangling, *in_values) if ref.target in wanted)
        for each in absences(dangling, after.cluster, after.fleet):
            gone = self._before.source_of(each.target)
            if evidence := self._evidence_of_removal(each, gone) if gone else self._evidence_of_new_name(each):
                yield from each.findings(evidence)

    def _new_dangling_refs(self) -> list[ObjectRef]:
        """The references that the change writes, and that lead nowhere."""
        found = []
        for each in self._change.objects:
            if each.new and not each.unseen_because:
                refs = self._refs.of(each.new) + self._refs.in_values(each.new)
                named = {ref.target for ref in self._earlier_refs(each.new)} if refs else ()
                found += [ref for ref in refs if ref.target not in named and self._refs.is_dangling(ref)]
        return found

    def _earlier_refs(self, user: Object) -> list[ObjectRef]:
        old = self._change.earlier(user)
        return self._old_refs.of(old) + self._old_refs.in_values(old) if old else []

    def _evidence_of_removal(self, absence: Absence, gone: Object) -> Evidence | None:
        change, seen = self._change, absence.evidence
        if not is_applied_here(gone) or (not change.later(gone) and change.why_unseen(gone)):
            return None
        if _is_error_already(absence) or absence.lookup.likelihood >= Likelihood.PRESUMED:
            return None
        if all(ref.is_in_values and self._may_now_make(ref.user) for ref in absence.refs):
            return None
        if gone.kind == "PersistentVolume" != absence.target.kind and not absence.is_all_seen:
            return None  # the volume only named that StorageClass, which an unseen part may define
        if isinstance(gone, ChartObject) and not absence.is_chosen_by_author and _are_all_from(gone.maker, absence):
            return None  # the chart dropped an object that only its own objects name
        if self._is_taken_over(absence):
            return None
        note = msg("this change removes {}, which came from {}", str(absence.target), _origin(gone))
        doubts = tuple(self._removal_doubts(absence, gone))
        evidence = replace(seen or ONLY_ABSENT, note=note, help=msg("keep it, or stop using it here"))
        if seen and seen.unlisted:
            evidence = replace(seen, note=msg("{}; now {}", note, seen.note))
        elif successor := self._successor(absence.target, gone):
            is_moved = successor.name == absence.target.name
            key, value = ("namespace", successor.namespace) if is_moved else ("", self._written_name(successor))
            can_follow = not is_moved or all(ref.row.crosses_namespaces for ref in absence.refs)
            fixes = partial(absence.repairs.rewrite, key, value) if can_follow else None
            evidence = replace(evidence, note=msg("{}, and adds {}", note, str(successor)), fixes=fixes)
        return replace(evidence, doubts=doubts)

    def _successor(self, target: ObjectKey, gone: Object) -> ObjectKey | None:
        """The object that the change seems to have renamed or moved the target to."""
        *hints, same_place = _hints(target, self._change.later(gone), gone)
        found = next(filter(None, map(self._added_by_hint.get, hints)), [])
        if not found and self._removed_by_place[target._replace(name="")] == 1:
            found = self._added_by_hint.get(same_place, [])
            if target.kind in DATA_KINDS:  # a change often adds an unrelated ConfigMap or Secret
                keys = self._before.keys_of(target)
                found = [each for each in found if keys and self._after.keys_of(each) == keys]
        # A fix must not write a name that has a generator's hash or a wildcard.
        is_plain = len(found) == 1 and (it := self._added[found[0]]).name == it.stable_name
        return found[0] if is_plain and not re.search(r"[*[]", found[0].name) else None

    def _written_name(self, added: ObjectKey) -> str:
        """The added object's name before substitution, so that a fixed reference matches it in every cluster."""
        source = self._added[added]
        written = text_at(source.printed.data, "metadata", "name")
        return written if "${" in written and source.name == added.name else added.name

    @cached_property
    def _added_by_hint(self) -> dict[Hashable, list[ObjectKey]]:
        found: dict[Hashable, list[ObjectKey]] = {}
        for key, source in self._added.items():
            for hint in () if source.in_doubt or self._before.has(key) else _hints(key, source, source):
                found.setdefault(hint, []).append(key)
        return found

    @cached_property
    def _removed_by_place(self) -> Counter[ObjectKey]:
        return Counter(key._replace(name="") for key in self._gone if not self._after.has(key))

    def _is_taken_over(self, absence: Absence) -> bool:
        """Whether the change adds an unrendered chart that likely makes the object, as when it replaces manifests."""
        target, users = absence.target, [ref.user for ref in absence.refs]
        return any(each.is_chart and each.likely_holds(target, users) for each in self._change.new_unseen_parts(target))

    def _may_now_make(self, release: Object) -> bool:
        """Whether the release may now make the object: it is new, has a new top-level value, or turns something on."""
        if not (old := self._change.earlier(release)):
            return True
        was, now = (mapping_at(each.data, "spec", "values") for each in (old, release))
        switches = [{field for field, value in leaves(each) if value is True} for each in (was, now)]
        return bool(now.keys() - was.keys() or switches[1] - switches[0])

    def _removal_doubts(self, absence: Absence, gone: Object) -> Iterator[Message]:
        """Reasons why the removal may do no harm. `gone` is the base's object, or its maker."""
        change, before, after, target = self._change, self._before, self._after, absence.target
        is_made = before.key(gone) != target
        if change.later(gone):  # `gone` stays, but has a new hash in its name or now makes something else
            is_deleted = not gone.owner.is_suspended and (is_made or not why_kept(gone, change))
        else:
            is_deleted = is_surely_pruned(gone, change)
        if not is_deleted or (is_made and outlives_maker(target, gone)):
            yield msg("Flux may leave the existing one in place, so this may fail only once the cluster is rebuilt")
        if after.unseen.is_partial:
            yield msg("it may have moved to a part of the cluster that is not in this repository")
        elif new := change.new_unseen_parts(target):
            yield msg("it may have moved: {}", new[0].reason)
        elif (asker := after.asker_of(target)) and not before.asker_of(target):
            yield msg("{} now names it, and may take it over", asker.title)
        elif asker and not is_helm_release(asker) and all(ref.user is not asker for ref in absence.refs):
            yield msg("{} may have it made again", asker.title)
        elif edited := next(filter(self._is_edited_chart, after.unseen.that_may_hold(target)), None):
            yield msg("a release that this change edits may make it now: {}", edited.reason)
        elif part := next((it for it in after.unseen.that_may_hold(target) if _may_take_over(it, target)), None):
            yield msg("it may have moved: {}", part.reason)
        if file := absence.terraform_file:
            yield msg("{} names it, so Terraform may make it now", file)
        if absence.is_declared:
            yield msg("{} says that it is made outside Git", FILE_NAME)
        is_needed_once = (target.kind in _NEEDED_ONCE or ref.user.kind in ("Job", "Pod") for ref in absence.refs)
        if all(is_needed_once) and all(change.earlier(ref.user) for ref in absence.refs):
            yield msg("what already has its volume, or has already run, needs it only if it is created again")
        if change.doubt:
            yield change.doubt

    def _is_edited_chart(self, part: UnseenPart) -> bool:
        return part.is_chart and part.holder in self._change.altered

    def _evidence_of_new_name(self, absence: Absence) -> Evidence | None:
        """The evidence about an object that the base neither has nor names."""
        target, row, seen = absence.target, absence.row, absence.evidence
        if self._before.has(target) or target in self._old_absences or self._was_in_values(target):
            return None
        if absence.refs[0].is_in_values and seen:  # `absent_targets` does not read values
            is_reported = seen.unlisted and seen.unlisted not in self._change.before.fleet.tree.files
            return None if is_reported else seen  # `undeployed-manifest` reports a new unlisted file
        if seen and seen.doubts == (APPLIED_BY_HAND,):  # nobody can have applied a new file by hand yet
            return None if seen.unlisted in self._change.before.fleet.tree.files else replace(seen, doubts=())
        is_suspect = absence.is_seen_enough and absence.is_chosen_by_author and absence.is_unexplained
        if not is_suspect or _is_error_already(absence) or absence.terraform_file:
            return None
        in_git, outside = self._old_refs.in_git[target.kind], self._made_outside_git[target.kind, row.outside_git]
        earlier = self._earlier_target(absence) if outside <= in_git else None
        note = msg("before this change it named {}, which is in Git", str(earlier)) if earlier else ONLY_ABSENT.note
        if row.outside_git is OutsideGit.RARELY:
            is_certain = absence.is_all_seen and not outside and (earlier or is_flux_group(target.group))
            if is_certain and not absence.cluster.root.kustomization.is_assumed and not self._change.doubt:
                note = msg("{}; this cluster keeps every other object of that kind in Git", note)
                return replace(seen or ONLY_ABSENT, note=note, doubts=())
        if seen or (absence.refs[0].is_in_values and not earlier):
            return None
        fixes = absence.repairs.add_namespace if target.kind == "Namespace" else None
        weak = replace(ONLY_ABSENT, note=note, fixes=fixes, doubts=(MADE_ELSEWHERE,))
        if earlier:
            return weak
        if row.outside_git is OutsideGit.USUALLY:
            return None
        if absence.is_all_seen and not outside and in_git >= _FEWEST_IN_GIT:
            return replace(weak, note=msg("this cluster keeps every other object of that kind in Git"))
        return absence.in_another_cluster() if outside < in_git else None

    def _earlier_target(self, absence: Absence) -> ObjectKey | None:
        """What one of the same fields named in the base, if that was in Git."""
        for ref in absence.refs:
            still_named = {each.target for each in self._refs.of(ref.user) + self._refs.in_values(ref.user)}
            for old in self._earlier_refs(ref.user):
                if old.field == ref.field and old.target not in still_named and self._before.source_of(old.target):
                    return old.target
        return None

    def _was_in_values(self, target: ObjectKey) -> bool:
        return any(ref.target == target for ref in self._old_refs.dangling_in_values([target.namespace]))

    @cached_property
    def _old_absences(self) -> dict[ObjectKey, Absence]:
        before = self._change.before
        return {each.target: each for each in absences(self._old_refs.dangling, before.cluster, before.fleet)}

    @cached_property
    def _made_outside_git(self) -> Counter[tuple[str, OutsideGit]]:
        """How many objects the base seems to take from outside Git, although the settings do not list them.

        They are counted by kind and by `OutsideGit`, so that hand-made credentials say nothing about other Secrets.
        """
        found = (each for each in self._old_absences.values() if each.is_unexplained)
        return Counter((each.target.kind, each.row.outside_git) for each in found)


def _keys_of(rendered: Object | None, side: Side) -> dict[ObjectKey, Object]:
    if rendered is None:
        return {}
    made = (side.inventory.key_for(*key[1:], key.target) for key in made_by(rendered))
    return dict.fromkeys((side.key(rendered), *made), rendered)


def _hints(key: ObjectKey, maker: Object | None, source: Object) -> list[Hashable]:
    """What a renamed object may share with its old self, the surest first: maker, file, name, namespace."""
    place = key._replace(name="")
    return [(place, maker), (place, _origin(source)), key._replace(namespace="*"), place]


def _may_take_over(part: UnseenPart, target: ObjectKey) -> bool:
    """Whether an unseen Kustomization may now apply the target, such as one for a repository of secrets.

    Flux does not prune an object that another Kustomization has applied since.
    """
    if not isinstance(part.holder, Object) or not part.holder.is_flux_kustomization:
        return False
    decrypts = target.kind == "Secret" and mapping_at(part.holder.data, "spec", "decryption")
    return bool(decrypts) or part.likely_holds(target, ())


def _are_all_from(release: Object, absence: Absence) -> bool:
    return all(isinstance(ref.user, ChartObject) and ref.user.maker.id == release.id for ref in absence.refs)


def _is_error_already(absence: Absence) -> bool:
    is_grave = absence.row.consequence is not Consequence.MISTAKE and not absence.refs[0].is_in_values
    return is_grave and absence.evidence is not None and not absence.evidence.doubts


def _origin(gone: Object) -> str | Message:
    return msg("the chart of {}", gone.maker.title) if isinstance(gone, ChartObject) else source_file_of(gone)
