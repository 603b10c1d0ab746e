"""Signs that an absent object is a mistake rather than made outside Git, such as an object with a similar name."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property, partial

from msgspec import Struct

from bot.core.fixes.fix import Fix
from bot.core.flux.entry.file_index import commented_out
from bot.core.flux.entry.point import FLUX_SYSTEM
from bot.core.flux.fleet import Cluster, Fleet
from bot.core.flux.gaps import source_file_of
from bot.core.flux.helm.release import ChartObject, is_helm_release
from bot.core.flux.objects import FLUX_KUSTOMIZE, Object
from bot.core.flux.trace.origin import written_text
from bot.core.memo import grouped, once_for_each
from bot.core.message import Message, listing, msg
from bot.core.model.flux_objects import creates_namespace, is_flux_group
from bot.core.model.inventory import Inventory, held_keys, inventory_of
from bot.core.model.key import LOCAL, ObjectKey, release_namespace
from bot.core.model.mentions import is_mentioned, mentions_of
from bot.core.model.unseen_parts import DATA_KINDS, documents_for
from bot.core.rules.finding import Consequence
from bot.core.rules.references.support.refs import ObjectRef, refs_of
from bot.core.rules.references.support.repairs import Repairs, is_source
from bot.core.rules.references.support.unlisted import Omission, left_out, omissions_of
from bot.core.rules.references.support.written import mistyped_kind
from bot.core.rules.references.table.flux import CONFUSED_KINDS, OWN_NAMESPACE
from bot.core.rules.references.table.row import OutsideGit, group_and_kind
from bot.core.source.tree import ancestors

APPLIED_BY_HAND = msg("if someone applies the file by hand, all is well")

_TEMPLATE = re.compile(r"(?i)(^|[._-])(template|tmpl|tpl|example|sample|dist)[._-]")
_SECRET = re.compile(r"""^kind: *["']?Secret\b""", re.MULTILINE)


class Evidence(Struct, frozen=True):
    is_strong: bool
    """Whether the evidence is enough for an error."""
    note: Message
    help: Message
    fixes: Callable[[Sequence[ObjectRef]], tuple[Fix, ...]] | None = None
    is_shared: bool = True
    """All references to the object have one cause. Otherwise each is a mistake of its own."""
    unlisted: str = ""
    """The path of the file that holds the object, if no kustomization lists that file."""
    doubts: tuple[Message, ...] = ()
    """Why the object may exist all the same. `dangling.py` adds to them."""


class EvidenceSearch:
    """Looks for evidence about one absent object. `refs` are the references that name it."""

    def __init__(self, refs: Sequence[ObjectRef], cluster: Cluster, fleet: Fleet) -> None:
        self._refs, self._cluster, self._fleet = refs, cluster, fleet
        self._inventory, self._all_refs = inventory_of(cluster), refs_of(cluster)
        self._target, self._row = refs[0].target, refs[0].row
        self._users, self._owners = {ref.user for ref in refs}, {ref.user.owner for ref in refs}
        self._is_kept_in_git = self._row.outside_git is OutsideGit.RARELY
        self._repairs = Repairs(cluster, fleet)

    def best(self) -> Evidence | None:
        searches = [self._mistyped_kind, self._name_with_namespace, self._renamed, self._generated_elsewhere]
        is_often_in_git = self._row.outside_git is not OutsideGit.USUALLY
        if is_often_in_git and any(ref.is_chosen_by_author for ref in self._refs):
            searches += [
                self._unlisted,
                self._elsewhere,
                self._other_kind,
                self._misspelt,
                self._reworded,
                self._only_one_of_kind,
            ]
        else:
            searches.append(self._misspelt)
        weak = None
        for search in (*searches, self._left_to_helm):
            for evidence in search():
                if evidence.is_strong:
                    return evidence
                weak = weak or evidence
        return weak

    def _mistyped_kind(self) -> Iterator[Evidence]:
        if kind := mistyped_kind(self._target.kind, self._row):
            note, fixes = msg("there is no kind {}", self._target.kind), partial(self._repairs.rewrite, "kind", kind)
            yield Evidence(True, note, msg("write {}", f"kind: {kind}"), fixes)

    def _name_with_namespace(self) -> Iterator[Evidence]:
        """Flux prints `namespace/name` in its messages, but does not read that form."""
        namespace, slash, name = self._target.name.rpartition("/")
        if slash:
            fixes = partial(self._repairs.rewrite, "", name) if namespace == self._target.namespace else None
            yield Evidence(True, msg("no name can hold a {}", "/"), msg("give the name alone, as {}", name), fixes)

    def _renamed(self) -> Iterator[Evidence]:
        """kustomize changes the object's name, and does not know this reference to it."""
        wanted = self._target.name
        for found in map(self._inventory.get, (it for it in self._inventory.beside(self._target) if wanted in it.name)):
            if not found or isinstance(found, ChartObject):
                continue
            name, is_hashed = found.name, found.stable_name == wanted
            if not (is_hashed or found.owner in self._owners) or not (origin := self._fleet.locate.origin(found)):
                continue
            if is_hashed:
                yield Evidence(
                    True,
                    msg("kustomize adds a hash to the generated name, but not to this reference"),
                    msg(
                        "set {} on the generator, or list this field under {}",
                        "disableNameSuffixHash: true",
                        "configurations",
                    ),
                    partial(self._repairs.drop_hash, found, origin),
                )
            elif wanted in (written_text(origin, "metadata", "name"), written_text(origin, "name")):
                note = msg("the build renames it to {}, and kustomize leaves this reference as it is", name)
                yield Evidence(True, note, msg("write {}", name), partial(self._repairs.rewrite, "", name))

    def _generated_elsewhere(self) -> Iterator[Evidence]:
        """kustomize adds a generator's hash only to the references in the same namespace."""
        target = self._target
        for found in _generated(self._cluster).get((target.kind, target.name), ()):
            key = self._inventory.key(found)
            if found.namespace not in ("", target.namespace) and found.owner in self._owners and not found.in_doubt:
                used_in = {each.namespace for each in mentions_of(found, self._cluster)}
                is_unused = key not in self._all_refs.targets and found.namespace not in used_in
                note = msg("a generator makes it in {}, so kustomize leaves this reference as it is", found.namespace)
                fixes = partial(self._repairs.move_generated, found) if is_unused else None
                yield Evidence(is_unused, note, msg("generate it in {}", target.namespace), fixes)

    def _unlisted(self) -> Iterator[Evidence]:
        if self._row.consequence is Consequence.MISTAKE:
            return  # an object that nothing strictly needs is often left out on purpose
        target, tree = self._target, self._fleet.tree
        for file, stated in documents_for(target, left_out(self._cluster, tree)):
            if not self._is_kept_in_git and _TEMPLATE.search(posixpath.basename(file.path)):
                continue
            # An unencrypted Secret is often a template for the real Secret, which a person applies.
            text = file.text.chars
            is_plaintext = target.kind == "Secret" and _SECRET.search(text) and "ENC[" not in text
            for omission in omissions_of(file.path, self._cluster, tree):
                namespace = omission.namespace or stated
                if namespace and "$" not in namespace and namespace != (target.namespace or target.name):
                    continue
                is_file = omission.entry == posixpath.basename(file.path)
                if omission.is_beside:
                    is_strong = self._is_kept_in_git or omission.owner in self._owners
                    if not is_file and (not is_strong or self._inventory.unseen.is_partial):
                        continue  # a directory with its own kustomization is often applied in another way
                elif not (is_strong := self._is_kept_in_git and file.path not in self._fleet.files_read):
                    continue
                # A deeper directory is usually meant for a Flux Kustomization of its own.
                can_list = omission.is_beside or FLUX_KUSTOMIZE in text
                # People apply a source by hand to bootstrap Flux, or because its file also holds credentials.
                is_bootstrap_source = target.kind == "GitRepository" and omission.owner not in self._owners
                is_forgotten = (
                    is_file and is_source(self._refs[0]) and not is_bootstrap_source and not _SECRET.search(text)
                )
                yield Evidence(
                    is_strong and not is_plaintext and not self._may_have_moved(file.path, omission),
                    msg("it is in {}, which {} does not list", file.path, omission.kustomization),
                    msg("list {} in {}, or remove the reference", omission.entry, omission.kustomization),
                    omission.fixes if can_list and not is_plaintext else None,
                    unlisted=file.path,
                    doubts=() if is_forgotten else (APPLIED_BY_HAND,),
                )

    def _may_have_moved(self, path: str, omission: Omission) -> bool:
        """Whether the file's entry is commented out, and the object may now be in a part that preflux cannot see."""
        is_seen = not self._cluster.root.kustomization.is_assumed
        is_seen = is_seen and not any(self._inventory.unseen.that_may_hold(self._target))
        disabled = commented_out(omission.layer.file) if omission.layer.file else set()
        return not is_seen and not disabled.isdisjoint((path, *ancestors(path)))

    def _elsewhere(self) -> Iterator[Evidence]:
        target, found = self._target, self._namesakes([(self._target.group, self._target.kind)])
        # Secrets and ServiceAccounts often share a name across namespaces, so only an unused namesake is evidence.
        is_common = not target.group and not is_flux_group(self._refs[0].user.group)
        if is_common and (target.kind != "Service" or not self._row.crosses_namespaces):
            found = list(filter(self._is_unused, found))
        if not found:
            return
        note = msg("there is one in the namespace {}", listing(each.namespace for each in found))
        is_meant = any(map(self._is_meant_for_user, found))
        if self._row.crosses_namespaces:
            can_fix = len(found) == 1 and not self._is_another_tenants(found[0])
            fixes = partial(self._repairs.rewrite, "namespace", found[0].namespace) if can_fix else None
            # If the namesake is made outside Git, the target may be too.
            is_strong = any(self._inventory.source_of(each) or each.name == FLUX_SYSTEM for each in found)
            is_strong = is_meant or (is_strong and (self._is_kept_in_git or not is_common))
            yield Evidence(is_strong, note, msg("name its namespace in the reference"), fixes, is_shared=False)
            return
        # A policy in an unseen part of the cluster may copy a ConfigMap between namespaces.
        is_rarely_copied = target.kind not in ("Secret", "ServiceAccount") and not self._inventory.why_it_may_be_unseen(
            target
        )
        yield Evidence(
            is_rarely_copied or is_meant,
            note,
            msg("this field finds only objects in its own namespace, so add one there"),
        )

    def _other_kind(self) -> Iterator[Evidence]:
        own = (self._target.group, self._target.kind)
        sets = (*CONFUSED_KINDS, self._row.targets + self._row.confused_with)
        confused = next((kinds for each in sets if own in (kinds := list(map(group_and_kind, each)))), [])
        allowed = [group_and_kind(each)[1] for each in self._row.targets]
        for other in self._namesakes(each for each in confused if each != own):
            note = msg("{} has that name", str(other))
            if self._refs[0].is_dependency and allowed:
                advice = msg("remove it, or name another: {} can wait only for objects of its own kind", "dependsOn")
                if other.kind == "HelmRelease" and (release := self._inventory.source_of(other)):
                    advice = msg("{}; Kustomization {} applies that release", advice, release.owner.id)
                yield Evidence(True, note, advice, is_shared=False)
            elif other.namespace in ("", self._target.namespace or self._refs[0].user.namespace):
                advice = msg("this field takes only {}", listing(allowed)) if allowed else msg("correct the kind")
                fixes = None
                if other.kind in allowed or (not allowed and other.group == self._target.group):
                    advice = msg("write {}", f"kind: {other.kind}")
                    fixes = partial(self._repairs.rewrite, "kind", other.kind)
                elif key := self._row.key_for_kind.get(other.kind):
                    advice, fixes = msg("write {}", key), partial(self._repairs.rename_key, key)
                yield Evidence(self._could_serve(other), note, advice, fixes, is_shared=False)

    def _misspelt(self) -> Iterator[Evidence]:
        def candidates(names: list[str]) -> list[ObjectKey]:
            return [key for name in names if (key := self._target._replace(name=name)) not in self._ruled_out]

        wanted, speller = self._target.name, self._all_refs.speller(self._target)
        near = typos = candidates(speller.mistyped_as(wanted))
        is_seen = self._is_kept_in_git and is_all_seen(self._refs[0], self._inventory)
        if not near and self._is_kept_in_git:
            typos = candidates(speller.reordered_as(wanted))
            alike = speller.resembling(wanted) or (speller.reworded_as(wanted) if is_seen else [])
            near = typos or candidates(alike)
        if not near:
            return
        if self._target.kind == "Namespace":
            is_strong = len(self._owners) == 1  # a name that several Kustomizations agree on is hardly a typo
        elif typos:
            is_strong = any(map(self._could_serve, near))
        else:  # a similarly named Service may come from a chart installed by hand, which is rare for a source
            is_strong = is_seen and is_source(self._refs[0]) and any(map(self._is_meant_for_user, near))
        note = msg("the nearest name is {}", listing(each.name for each in near))
        fixes = partial(self._repairs.respell, near[0]) if len(near) == 1 else None
        yield Evidence(is_strong, note, msg("correct the name"), fixes)

    def _reworded(self) -> Iterator[Evidence]:
        """One name has all the words of the other: `data` and `data-v2`, or `store` and a chart's `shop-store`."""
        names = self._all_refs.speller(self._target).with_words_of(self._target.name)
        near = (key for name in names if (key := self._target._replace(name=name)) not in self._ruled_out)
        if found := [each for each in near if self._could_serve(each) and self._is_meant_for_user(each)]:
            note = msg("the same directory has {}, which nothing uses", listing(each.name for each in found))
            fixes = partial(self._repairs.rewrite, "", found[0].name) if len(found) == 1 else None
            yield Evidence(False, note, msg("correct the name"), fixes)

    def _only_one_of_kind(self) -> Iterator[Evidence]:
        """The namespace has just one object of that kind, which may be the one that is meant.

        Many routes share a Gateway. A Service or a source usually has one user, so it counts only if it is unused.
        """
        target, others = self._target, self._inventory.beside(self._target)
        is_applicable = self._is_kept_in_git and not self._refs[0].is_dependency
        if not is_applicable or len(others) != 1 or others[0] in self._ruled_out:
            return
        is_taken = target.group in ("", "apps") and others[0] in self._all_refs.targets
        is_taken = is_taken or (is_flux_group(target.group) and not self._is_meant_for_user(others[0]))
        is_seen = not self._row.from_charts or is_all_seen(self._refs[0], self._inventory)
        if is_seen and not is_taken and self._inventory.source_of(others[0]):
            note = msg("the only one of that kind there is {}", others[0].name)
            yield Evidence(False, note, msg("correct the name"), partial(self._repairs.rewrite, "", others[0].name))

    def _left_to_helm(self) -> Iterator[Evidence]:
        """The author expects Helm to create the namespace that the HelmRelease itself is in."""
        releases = (ref.user for ref in self._refs if ref.row is OWN_NAMESPACE and is_helm_release(ref.user))
        if any(creates_namespace(each) and release_namespace(each) == each.namespace for each in releases):
            note = msg("{} comes too late: the HelmRelease must be applied before Helm runs", "createNamespace")
            yield Evidence(False, note, msg("add a Namespace, unless it is made outside Git"))

    def _namesakes(self, kinds: Iterable[tuple[str, str]]) -> list[ObjectKey]:
        """The objects of these groups and kinds that have the wanted name, in any namespace."""
        inventory, name = self._inventory, self._target.name
        found = [each for group, kind in kinds for each in inventory.named(kind, name) if each.group == group]
        if not self._is_kept_in_git:
            # A chart's objects and a hand-made Secret are both named after the release, so a match is no evidence.
            found = [each for each in found if not isinstance(inventory.source_of(each), ChartObject)]
        return [each for each in found if each.target == LOCAL and each not in self._ruled_out]

    @cached_property
    def _ruled_out(self) -> set[ObjectKey]:
        """The objects that cannot be meant: the users themselves, and what a Flux user already names.

        A Flux object does not name the same object twice, whereas an Ingress may.
        """
        flux_users = (each for each in self._users if is_flux_group(each.group))
        named = {ref.target for each in flux_users for ref in self._all_refs.of(each)}
        return named.union(map(self._inventory.key, self._users))

    def _could_serve(self, candidate: ObjectKey) -> bool:
        """False only if the candidate is known to lack a key that the reference reads."""
        held = held_keys(rendered) if (rendered := self._inventory.get(candidate)) else None
        return not held or all(key in held for _, key in self._refs[0].keys)

    def _is_meant_for_user(self, candidate: ObjectKey) -> bool:
        """Whether the candidate is unused, and has the same Kustomization and directory as a user."""
        found = self._inventory.source_of(candidate)
        if not found or found.owner not in self._owners:
            return False
        folders = {source_file_of(each).rpartition("/")[0] for each in self._users}
        return source_file_of(found).rpartition("/")[0] in folders and self._is_unused(candidate)

    def _is_another_tenants(self, candidate: ObjectKey) -> bool:
        """Tenants give their sources and Kustomizations the same few names, and watch only their own."""
        is_watched = self._refs[0].user.kind in ("Alert", "Receiver") and candidate.kind != "HelmRelease"
        found = self._inventory.source_of(candidate)
        return bool(is_watched and found and candidate.namespace != FLUX_SYSTEM and found.owner not in self._owners)

    def _is_unused(self, candidate: ObjectKey) -> bool:
        found = self._inventory.source_of(candidate)
        if not found or candidate in self._all_refs.targets or self._inventory.asker_of(candidate):
            return False
        return is_flux_group(candidate.group) or not is_mentioned(candidate, self._cluster, found)


def is_all_seen(ref: ObjectRef, inventory: Inventory) -> bool:
    """Whether every part of the cluster that could hold the target was seen."""
    unseen = inventory.unseen
    if ref.row.from_charts or unseen.is_partial or unseen.lacks_files:
        return not inventory.why_it_may_be_unseen(ref.target)
    return all(each.is_chart for each in unseen.that_may_hold(ref.target))


@once_for_each
def _generated(cluster: Cluster) -> dict[tuple[str, str], list[Object]]:
    """The generated ConfigMaps and Secrets, by their kind and their name without the hash."""
    found = (each for kind in DATA_KINDS for each in inventory_of(cluster).of_kind("", kind))
    return grouped((it for it in found if it.name != it.stable_name), lambda it: (it.kind, it.stable_name))
