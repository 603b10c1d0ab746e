"""Signs that an absent object is a mistake, and not something that is made outside Git."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from functools import partial

from msgspec import Struct

from bot.core.flux.entry.guess import commented_out
from bot.core.flux.entry.point import FLUX_SYSTEM
from bot.core.flux.fleet import Cluster, Fleet
from bot.core.flux.gaps import home_of
from bot.core.flux.objects import FLUX_KUSTOMIZE, Object, Reference, shown
from bot.core.message import Message, listing, msg
from bot.core.model.flux_objects import is_release
from bot.core.rules.finding import Fix, fix_of
from bot.core.rules.references.support.blind_spots import blind_spots_of
from bot.core.rules.references.support.census import census_of
from bot.core.rules.references.support.links import (
    DATA_KINDS,
    DEPENDENT_KINDS,
    SOURCE_KINDS,
    Link,
    Role,
    creates_namespace,
)
from bot.core.rules.references.support.unlisted import Omission, left_out, omissions_of
from bot.core.rules.references.support.values_key import held_keys, wanted_key
from bot.core.rules.references.support.written import documents_for
from bot.core.rules.shared.edits import append_entries, set_field
from bot.core.rules.shared.mentions import mentions_of
from bot.core.source.tree import ancestors

_MOST_EDITS = 30
_FLUX_OBJECTS = (Role.SOURCE, Role.DEPENDENCY)


class Evidence(Struct, frozen=True):
    is_strong: bool
    note: Message
    help: Message
    fixes: Callable[[Sequence[Link]], tuple[Fix, ...]] | None = None
    is_shared: bool = True
    """All references to the object have one cause. Otherwise each is a mistake of its own."""
    unlisted: str = ""
    """The file that holds the object."""


class Inquiry:
    """Into one absent object, and the references that lead to it."""

    def __init__(self, links: Sequence[Link], cluster: Cluster, fleet: Fleet) -> None:
        self._links, self._cluster, self._fleet, self._census = links, cluster, fleet, census_of(cluster)
        self._target, self._role = links[0].target, links[0].slot.role
        self._users, self._owners = {link.by for link in links}, {link.by.owner for link in links}

    def best_evidence(self) -> Evidence | None:
        weak = None
        searches = (self._qualified, self._renamed, self._unlisted, self._elsewhere, self._other_kind, self._misspelt)
        for search in (*searches, self._left_to_helm):
            for evidence in search():
                if evidence.is_strong:
                    return evidence
                weak = weak or evidence
        return weak

    def _qualified(self) -> Iterator[Evidence]:
        """Flux prints `namespace/name`, and does not read it."""
        namespace, slash, name = self._target.name.rpartition("/")
        if slash and self._role is not Role.NAMESPACE:
            is_own = namespace == self._target.namespace
            fixes = partial(self._rewrite, "", name) if is_own else None
            yield Evidence(True, msg("no name can hold a {}", "/"), msg("give the name alone, as {}", name), fixes)

    def _renamed(self) -> Iterator[Evidence]:
        """kustomize changes a name, and does not know Flux's references to it."""
        wanted = self._target.name
        for name in self._census.beside(self._target):
            found = self._census.rendered(self._target._replace(name=name)) if wanted in name else None
            origin = self._fleet.locate.origin(found) if found else None
            if not found or not origin:
                continue
            if found.stable_name == wanted:
                is_plain = origin.child("options") is None
                edit = append_entries(origin, {"options": {"disableNameSuffixHash": True}}) if is_plain else None
                changes = [
                    found,
                    *(each.by for each in mentions_of(found, self._cluster)),
                    *self._affected(self._links),
                ]
                yield Evidence(
                    True,
                    msg("its generator adds a hash to the name, and kustomize does not add it to this reference"),
                    msg("set {}, or list the field under {}", "disableNameSuffixHash: true", "configurations"),
                    partial(_constant, fix_of(msg("keep the hash out of the name"), edit, changes=changes)),
                )
            elif found.owner in self._owners:
                written = origin.find("metadata", "name") or origin.child("name")
                if written and written.scalar and written.scalar.text == wanted:
                    note = msg("the build renames it to {}, and kustomize leaves this reference as it is", name)
                    yield Evidence(True, note, msg("write {}", name), partial(self._rewrite, "", name))

    def _unlisted(self) -> Iterator[Evidence]:
        if self._role in (Role.CREDENTIAL, Role.NOTICE):
            return  # such files are often kept to be applied by hand
        for document in documents_for(self._target, left_out(self._cluster, self._fleet.tree)):
            path = document.file.path
            for omission in omissions_of(path, self._cluster, self._fleet.tree):
                home = omission.namespace or document.namespace
                if home and "$" not in home and home != (self._target.namespace or self._target.name):
                    continue
                is_near = omission.is_beside and omission.owner in self._owners
                is_strong = is_near or (self._role in _FLUX_OBJECTS and (omission.is_beside or self._is_unused(path)))
                if not is_strong and not omission.is_beside:
                    continue
                is_strong = is_strong and not self._may_be_made_elsewhere(path, omission)
                # A deeper directory is usually meant for a Flux Kustomization of its own.
                can_list = omission.is_beside or FLUX_KUSTOMIZE in document.file.text.chars
                yield Evidence(
                    is_strong,
                    msg("it is in {}, which {} does not list", path, omission.kustomization),
                    msg("list the file, or remove the reference"),
                    partial(_constant, omission.fixes() if can_list else ()),
                    unlisted=path,
                )

    def _may_be_made_elsewhere(self, path: str, omission: Omission) -> bool:
        """An entry is commented out on purpose, as when its object moves to a part that preflux cannot see."""
        is_whole = not self._cluster.root.kustomization.is_assumed
        is_whole = is_whole and not blind_spots_of(self._cluster).that_may_hold(self._target)
        disabled = commented_out(omission.layer.file) if omission.layer.file else set()
        return not is_whole and not disabled.isdisjoint((path, *ancestors(path)))

    def _is_unused(self, path: str) -> bool:
        return all(path not in each.files for each in self._fleet.summaries)

    def _elsewhere(self) -> Iterator[Evidence]:
        found = self._candidates(lambda other: other.kind == self._target.kind)
        if not found or self._role is Role.CREDENTIAL or (self._role is Role.NOTICE and found[0].kind == "Secret"):
            return
        note = msg("there is one in {}", listing(each.namespace for each in found))
        if self._links[0].slot.crosses_namespaces:
            fixes = partial(self._rewrite, "namespace", found[0].namespace) if len(found) == 1 else None
            # Where one source of that name is made outside Git, another may be too.
            is_strong = any(self._census.present[each] or each.name == FLUX_SYSTEM for each in found)
            yield Evidence(is_strong, note, msg("name its namespace in the reference"), fixes, is_shared=False)
            return
        # Many namespaces have a Secret of the same name, and a policy that is kept elsewhere may copy a ConfigMap.
        is_common = self._target.kind == "Secret" or blind_spots_of(self._cluster).may_hold(self._target)
        is_strong = not is_common or any(map(self._is_stray, found))
        yield Evidence(is_strong, note, msg("this reference cannot leave its namespace; put the object there"))

    def _other_kind(self) -> Iterator[Evidence]:
        target, link = self._target, self._links[0]
        family = next((kinds for kinds in (SOURCE_KINDS, DEPENDENT_KINDS, DATA_KINDS) if target.kind in kinds), ())
        if self._role is Role.CREDENTIAL or (self._role is Role.NOTICE and family is DATA_KINDS):
            return
        for other in self._candidates(lambda other: other.kind in family and other.kind != target.kind):
            found = self._census.present[other]
            note = msg("{} has that name", str(other))
            if self._role is Role.DEPENDENCY:
                advice = msg("{} reaches only objects of its own kind", "dependsOn")
                if found and other.kind == "HelmRelease":
                    advice = msg("{}; Kustomization {} applies that release", advice, found.owner.id)
                yield Evidence(True, note, advice, is_shared=False)
            elif other.namespace == target.namespace:
                is_strong = self._could_serve(other)
                if other.kind in link.slot.kinds:
                    fixes = partial(self._rewrite, "kind", other.kind)
                    yield Evidence(is_strong, note, msg("write {}", f"kind: {other.kind}"), fixes, is_shared=False)
                else:
                    advice = msg("this field takes only {}", listing(link.slot.kinds))
                    yield Evidence(is_strong, note, advice, is_shared=False)

    def _misspelt(self) -> Iterator[Evidence]:
        def free(names: list[str]) -> list[str]:
            return [name for name in names if self._is_free(self._target._replace(name=name))]

        wanted, speller = self._target.name, self._census.speller(self._target)
        is_all_seen = not blind_spots_of(self._cluster).may_hold(self._target)
        names = typos = free(speller.mistyped_as(wanted))
        if not names and self._role in _FLUX_OBJECTS:
            typos = free(speller.reordered_as(wanted))
            names = typos or free(speller.resembling(wanted) or (speller.reworded_as(wanted) if is_all_seen else []))
        if not names:
            return
        near = [self._target._replace(name=name) for name in names]
        if self._role is Role.NAMESPACE:
            is_strong = len(self._owners) == 1  # one that several Kustomizations agree on is hardly a slip
        elif typos:
            is_strong = any(map(self._could_serve, near))
        else:
            is_strong = self._role is Role.SOURCE and is_all_seen and any(map(self._is_stray, near))
        fixes = partial(self._respell, near[0]) if len(near) == 1 else None
        yield Evidence(is_strong, msg("the nearest name is {}", listing(names)), msg("correct the name"), fixes)

    def _respell(self, near: Reference, links: Sequence[Link]) -> tuple[Fix, ...]:
        """The slip may be in the object's own name, and must not spread from there."""
        fixes, found = self._rewrite("", near.name, links), self._census.rendered(near)
        if self._role is not Role.SOURCE or not found or near in self._census.users:
            return fixes
        about = f"{home_of(found)} {shown(found.data, 'spec', 'url')}"
        wanted = self._target.name
        if _has_word(about, near.name) or not (len(self._users) > 1 or _has_word(about, wanted)):
            return fixes
        edit = set_field(found, ("metadata", "name"), wanted, self._fleet)
        title = msg("rename {} to {}", found.title, wanted)
        return fix_of(title, edit, changes=[found], adds_objects=True) + fixes

    def _could_serve(self, candidate: Reference) -> bool:
        """It is not known to lack the key that the reference reads."""
        key, rendered = wanted_key(self._links[0]), self._census.rendered(candidate)
        return not (key and rendered) or key in (held_keys(rendered) or [key])

    def _left_to_helm(self) -> Iterator[Evidence]:
        """The author expects Helm to make the namespace that the HelmRelease itself needs first."""
        own = [link.by for link in self._links if link.field == ("metadata", "namespace") and is_release(link.by)]
        if any(
            creates_namespace(each) and shown(each.data, "spec", "targetNamespace") in ("", each.namespace)
            for each in own
        ):
            note = msg("{} comes too late: the HelmRelease must be applied before Helm runs", "createNamespace")
            yield Evidence(False, note, msg("add a Namespace, unless it is made outside Git"))

    def _candidates(self, accept: Callable[[Reference], bool]) -> list[Reference]:
        return sorted(each for each in self._census.named(self._target.name) if accept(each) and self._is_free(each))

    def _is_free(self, candidate: Reference) -> bool:
        """It could be what was meant: it is not the user itself, nor something that the user names as well."""
        found = self._census.present[candidate]
        if found and (found.owner.spec.get("kubeConfig") or (found in self._users and found.reference == candidate)):
            return False
        return self._users.isdisjoint(self._census.users.get(candidate, ()))

    def _is_stray(self, candidate: Reference) -> bool:
        """It is written for this user, and nothing uses it where it is."""
        found = self._census.present[candidate]
        if not found or found.owner not in self._owners or candidate in self._census.users:
            return False
        folders = {home_of(each).rpartition("/")[0] for each in self._users}
        if home_of(found).rpartition("/")[0] not in folders or self._census.may_be_asked_for(candidate):
            return False
        return candidate.kind not in DATA_KINDS or not any(mentions_of(found, self._cluster))

    def _rewrite(self, key: str, value: str, links: Sequence[Link]) -> tuple[Fix, ...]:
        """Set a key of each reference; with no key, its name."""
        if len(links) > _MOST_EDITS:
            return ()
        edits = [set_field(link.by, link.beside(key) if key else link.field, value, self._fleet) for link in links]
        title = msg("write {}", f"{key}: {value}" if key else value)
        return fix_of(title, *edits, changes=self._affected(links), adds_objects=self._role is Role.SOURCE)

    def _affected(self, links: Sequence[Link]) -> list[Object]:
        """Variables that come to light change all that a Kustomization applies."""
        users = [link.by for link in links]
        below = [each for user in users for each in self._census.below.get(user, ())]
        # The name may be written in the `targetNamespace` or a patch of a Flux Kustomization above.
        owners = {each for user in users for each in user.owner.lineage()}
        users += [each.declaration for each in owners if isinstance(each.declaration, Object)]
        if self._role is Role.NAMESPACE:
            return [each for each in self._cluster.objects if each.namespace == self._target.name] + users + below
        return users + (below if self._role is Role.DATA else [])


def _has_word(text: str, word: str) -> bool:
    return bool(re.search(rf"\b{re.escape(word)}\b", text))


def _constant(fixes: tuple[Fix, ...], _: Sequence[Link]) -> tuple[Fix, ...]:
    return fixes
