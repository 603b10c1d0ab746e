"""Compares two fleets."""

from __future__ import annotations

from collections import defaultdict

from msgspec import Struct
from msgspec.structs import replace

from bot.core.analysis.diff import versions
from bot.core.analysis.diff.changes import DEFINITION, Action, Bump, Change, Changes, Passage, Remark, Subject
from bot.core.analysis.diff.grouping import grouped
from bot.core.analysis.diff.noise import NoiseFilter, essence, is_stamp, resealed
from bot.core.analysis.diff.not_compared import joined, not_compared
from bot.core.analysis.diff.order import in_order
from bot.core.analysis.diff.orphans import orphans
from bot.core.analysis.diff.pairs import Comparison, Pair, clusters
from bot.core.analysis.diff.passages import Writer
from bot.core.analysis.diff.sides import full_name, release_of, unrendered
from bot.core.analysis.redaction.objects import ObjectRedactor
from bot.core.analysis.redaction.secrets import Secrets
from bot.core.analysis.unseen.chart_gaps import named_gaps, touched_releases
from bot.core.flux.fleet import Fleet
from bot.core.flux.gaps import home_of
from bot.core.flux.objects import Object
from bot.core.message import Message
from bot.core.source.values import Data, mapping_at

_RESEALED = Passage("", (" # encrypted anew with another data key, so a value of the same length may have changed",))


def describe(head: Fleet, base: Fleet) -> Changes:
    account = _Account(Secrets(head, base))
    unseen = [each.declaration for each in touched_releases(head, base) if each.objects is None]
    named = {gap.path for gap in named_gaps(head, base)}
    for each in clusters(head, base):
        if isinstance(each, Comparison):
            own = [release for release in unseen if release.owner.cluster == each.name]
            each.withheld |= dict.fromkeys(map(unrendered, own))
            account.add(each, {unrendered(release) for release in own if home_of(release) in named})
        else:
            account.remark(*each)
    return account.changes(head, base)


class _Outcome(Struct, frozen=True):
    passages: tuple[Passage, ...]
    images: tuple[versions.Move, ...] = ()
    is_relabelled: bool = False


class _Account:
    """Gathers what is the same in many clusters."""

    def __init__(self, secrets: Secrets) -> None:
        self._secrets = secrets
        self._objects: list[Change] = []
        self._moves: dict[versions.Move, set[str]] = defaultdict(set)
        self._remarks: dict[tuple[Message, bool], set[str]] = defaultdict(set)
        self._affected: dict[str, set[tuple[str, str]]] = defaultdict(set)
        self._relabelled = 0
        self._outcomes: dict[tuple[Action, str], list[tuple[object, _Outcome]]] = defaultdict(list)

    def add(self, comparison: Comparison, unchecked: set[Message]) -> None:
        sieve = NoiseFilter([*comparison.base.objects, *comparison.head.objects] if comparison.pairs else [])
        staying = orphans(comparison)
        changed = [pair for pair in comparison.pairs if self._add_pair(pair, comparison, sieve, staying)]
        for release, move in versions.charts(comparison):
            self._move(comparison.name, move, self._secrets.veil(release))
        reasons = dict.fromkeys(not_compared(comparison, changed))
        for is_unchecked in (False, True):
            for words in joined([each for each in reasons if (each in unchecked) == is_unchecked], comparison):
                self.remark(comparison.name, words, is_unchecked=is_unchecked)

    def remark(self, cluster: str, words: Message, *, is_unchecked: bool = False) -> None:
        self._remarks[self._secrets.prose(words), is_unchecked].add(cluster)

    def changes(self, head: Fleet, base: Fleet) -> Changes:
        owners = (owner for fleet in (base, head) for cluster in fleet.affected for owner in cluster.kustomizations)
        affected = in_order({name: len(objects) for name, objects in self._affected.items()}, owners)
        masked = self._secrets.name
        return Changes(
            tuple(Bump(*move, tuple(sorted(where))) for move, where in sorted(self._moves.items())),
            grouped(self._objects),
            self._relabelled,
            tuple(Remark(words, tuple(sorted(where)), flag) for (words, flag), where in self._remarks.items()),
            tuple(replace(each, name=masked(each.name), after=(*map(masked, each.after),)) for each in affected),
        )

    def _add_pair(self, pair: Pair, comparison: Comparison, sieve: NoiseFilter, staying: dict[Object, Message]) -> bool:
        """Whether there is anything to show."""
        subject, veil = pair.versions[-1], self._secrets.veil(*pair.versions)
        action: Action = "changed" if pair.old and pair.new else "added" if pair.new else "removed"
        # Most objects are the same in many clusters, and comparing costs far less than writing.
        likeness = veil, pair.has_one_sided_variable, [(each.data, _manager(each)) for each in pair.versions]
        known = self._outcomes[action, subject.id]
        if not (outcome := next((outcome for other, outcome in known if other == likeness), None)):
            known.append((likeness, outcome := _outcome(pair, sieve, veil)))
        self._relabelled += outcome.is_relabelled
        for move in (*outcome.images, *versions.sources(pair, comparison)):
            self._move(pair.cluster, move, veil)
        if action == "changed" and not outcome.passages:
            return False
        named = Subject(pair.cluster, *map(veil.text, (subject.kind, full_name(subject), release_of(subject))))
        if reason := staying.get(subject):
            self._objects.append(Change("orphaned", (named,), (), self._secrets.prose(reason)))
        else:
            self._objects.append(Change(action, (named,), outcome.passages))
        for each in pair.versions:
            self._affected[each.owner.id].add((pair.cluster, each.id))
        return True

    def _move(self, cluster: str, move: versions.Move, veil: ObjectRedactor) -> None:
        what, name, old, new = move
        self._moves[what, veil.text(name), *versions.briefly(veil.text(old), veil.text(new))].add(cluster)


def _outcome(pair: Pair, sieve: NoiseFilter, veil: ObjectRedactor) -> _Outcome:
    old, new = pair.old, pair.new
    if not (old and new):
        body = _body(new) if new else None
        return _Outcome((Writer(sieve.steady(body), veil).whole(),) if body and body != {"apiVersion": "v1"} else ())
    every = sieve.differences(pair)
    unsure = {each.field for each in resealed(pair, every)}
    found = [each for each in every if not is_stamp(each, new) and each.field not in unsure]
    if new.kind == DEFINITION:  # a summary shows only its first lines
        found.sort(key=lambda each: (each.field[-1] == "description", each.field[0] == "metadata"))
    passages = [*Writer(sieve.steady(essence(new)), veil).passages(found)] if found else []
    passages += [_RESEALED] if unsure else []
    if (was := _manager(old)) != (now := _manager(new)):
        passages.append(Passage("applied by", (f"-{veil.text(was)}", f"+{veil.text(now)}")))
    return _Outcome(tuple(passages), tuple(versions.images(pair, found, veil)), bool(every and not passages))


def _body(rendered: Object) -> Data:
    """Of an added object: what its heading does not say. A definition goes without its schemas."""
    data = essence(rendered)
    metadata = {key: value for key, value in mapping_at(data, "metadata").items() if key not in ("name", "namespace")}
    data = {key: value for key, value in (data | {"metadata": metadata}).items() if key != "kind" and value != {}}
    if rendered.kind == DEFINITION and isinstance(served := mapping_at(data, "spec").get("versions"), list):
        brief = [{key: mapping_at(each).get(key) for key in ("name", "served", "storage")} for each in served]
        return data | {"spec": data["spec"] | {"versions": brief}}
    return data


def _manager(rendered: Object) -> str:
    if release := release_of(rendered):
        return f"HelmRelease {release}"
    return "the cluster's root" if rendered.owner.is_root else f"Kustomization {rendered.owner.id}"
