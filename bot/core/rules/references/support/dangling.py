"""Weighs each reference that leads nowhere: the evidence of a mistake, against what may still supply the object.

Anything may be made outside Git, so absence alone is no error. From the strongest evidence to the weakest:

1. The reference resolved in the base: `since_base.py`.
2. The object is there, and lacks the key that is read: `keys.py`.
3. A similar object exists, such as one with nearly that name or in another namespace: `evidence.py`.
4. The cluster keeps all other objects of that kind in Git, and no unseen part of it could hold this one. For kinds
   that are often made outside Git, that counts only against a new reference: `since_base.py`.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import cache, cached_property, partial

from msgspec.structs import replace

from bot.core.flux.fleet import Cluster, Fleet
from bot.core.flux.gaps import source_file_of
from bot.core.flux.helm.release import ChartObject, is_helm_release
from bot.core.kube.schemas.stock import is_shipped
from bot.core.memo import grouped, once_for_each
from bot.core.message import Message, listing, msg
from bot.core.model.flux_objects import is_flux_group
from bot.core.model.inventory import Likelihood, Lookup, inventory_of
from bot.core.model.key import ObjectKey
from bot.core.model.unseen_parts import DATA_KINDS
from bot.core.rules.finding import Consequence, Finding, Lack, at_field
from bot.core.rules.references.support.evidence import Evidence, EvidenceSearch, is_all_seen
from bot.core.rules.references.support.refs import ClusterRefs, ObjectRef, namespace_refs_of, refs_of
from bot.core.rules.references.support.repairs import Repairs
from bot.core.rules.references.support.written import mistyped_kind
from bot.core.rules.references.table.row import OutsideGit
from bot.core.settings.model import FILE_NAME
from bot.core.source.tree import ROOT, File, Tree
from bot.core.suggest import is_typo

Reader = Callable[[Cluster], ClusterRefs]

MADE_ELSEWHERE = msg("if it is made outside Git, all is well: list it under {} in {}", "external", FILE_NAME)
ONLY_ABSENT = Evidence(
    False, msg("no manifest of this cluster defines it"), msg("add a manifest for it, or correct the name")
)
_PARTS_OF_AN_APP = (("", "Service"), ("apps", "Deployment"), ("apps", "StatefulSet"), ("apps", "DaemonSet"))
_INVALID_IN_A_NAME = re.compile(r"[^-.a-z0-9]")
_TERRAFORM_KIND = re.compile(r'resource +"kubernetes_([a-z_]+?)(?:_v\d\w*)?"|\bkind"? *= *"(\w+)"')


class Absence:
    """One absent object, with all references to it. The most serious reference comes first, and gets the finding."""

    def __init__(self, refs: Iterable[ObjectRef], cluster: Cluster, fleet: Fleet) -> None:
        self.refs, self.cluster, self.fleet = sorted(refs, key=_rank), cluster, fleet
        self.target, self.row, self._inventory = self.refs[0].target, self.refs[0].row, inventory_of(cluster)

    @cached_property
    def is_declared(self) -> bool:
        """Whether the settings list the object as made outside Git."""
        return self.fleet.settings.stated_for(self.cluster.name).is_external(*self.target[2:])

    @property
    def is_chosen_by_author(self) -> bool:
        return any(ref.is_chosen_by_author for ref in self.refs)

    @cached_property
    def is_all_seen(self) -> bool:
        return is_all_seen(self.refs[0], self._inventory)

    @property
    def is_seen_enough(self) -> bool:
        """No unseen part is likely to hold the object. A chart makes Secrets for itself, and rarely for others."""
        return self.is_all_seen or (self.target.kind == "Secret" and not self._inventory.unseen.is_partial)

    @cached_property
    def is_unexplained(self) -> bool:
        """Neither the settings nor anything in the repository suggest where it comes from."""
        return not self.is_declared and self.lookup.likelihood < Likelihood.LIKELY

    @cached_property
    def terraform_file(self) -> str:
        """The path of a Terraform file that has a resource of the object's kind and mentions its name, or "".

        This reads files, so use it only when about to report a finding.
        """
        files = _terraform_files(self.fleet.tree).get(self.target.kind.lower(), ())
        return next((each.path for each in files if f'"{self.target.name}"' in each.text.chars), "")

    @cached_property
    def lookup(self) -> Lookup:
        target, inventory, users = self.target, self._inventory, [ref.user for ref in self.refs]
        if mistyped_kind(target.kind, self.row):
            return Lookup(Likelihood.NONE, ONLY_ABSENT.note)
        found = inventory.look_up(target, self.fleet.tree, users)
        if self._is_target_malformed:
            return replace(found, likelihood=Likelihood.PRESUMED)
        asker = inventory.asker_of(target) if found.likelihood is Likelihood.LIKELY else None
        if asker and is_helm_release(asker) and not inventory.unseen.is_partial:
            # The values in which a release asks for a Secret are no sign that something else makes it.
            releases = (ref.user if ref.is_in_values else getattr(ref.user, "maker", None) for ref in self.refs)
            if not self.row.from_charts or (target.kind in DATA_KINDS and asker in releases):
                return replace(found, likelihood=Likelihood.POSSIBLE)
        return found

    @cached_property
    def evidence(self) -> Evidence | None:
        """The evidence that needs no comparison with the base. None if there is too little for a finding."""
        if self.is_declared:
            return None
        evidence = EvidenceSearch(self.refs, self.cluster, self.fleet).best()
        if not evidence and not self._belongs_in_git:
            return None
        evidence, likelihood = evidence or ONLY_ABSENT, self.lookup.likelihood
        if likelihood < Likelihood.LIKELY and self.terraform_file:
            doubt = msg("{} names it, so Terraform may make it", self.terraform_file)
            return replace(evidence, doubts=(doubt,)) if evidence.is_strong else None
        if likelihood < Likelihood.LIKELY:
            return replace(evidence, doubts=evidence.doubts if evidence.is_strong else (MADE_ELSEWHERE,))
        # Values that name a Secret are a better sign that something makes it than a near name is of a mistake.
        is_asked_for = (
            self.target.kind in DATA_KINDS and self._inventory.asker_of(self.target) and not evidence.unlisted
        )
        if likelihood > Likelihood.LIKELY or not evidence.is_strong or is_asked_for:
            return None
        return replace(evidence, doubts=(msg("it may exist all the same: {}", self.lookup.reason),))

    def in_another_cluster(self) -> Evidence | None:
        """Evidence that another cluster applies the same file and has the object. Slow, as it builds other clusters."""
        others = (it for it in self.fleet.clusters_reading(source_file_of(self.refs[0].user)) if it is not self.cluster)
        for other in others:
            if (path := self._file_in(other)) and not self.terraform_file:
                note = msg("{} uses this file too, and has it from {}", other.name, path)
                return Evidence(False, note, msg("add it to {} too", self.cluster.name), doubts=(MADE_ELSEWHERE,))
        return None

    def _file_in(self, other: Cluster) -> str:
        found = inventory_of(other).source_of(self.target)
        return source_file_of(found) if found else ""

    @property
    def repairs(self) -> Repairs:
        return Repairs(self.cluster, self.fleet)

    def findings(self, evidence: Evidence) -> Iterator[Finding]:
        """A finding for each user, so that a new user of an already absent object is reported as new.

        Findings at the same place are shown as one.
        """
        lack = Lack(_title(self.target), self._file_in)
        for refs in [self.refs] if evidence.is_shared else [[ref] for ref in self.refs]:
            first, users = refs[0], {user: own[0] for user, own in grouped(refs, lambda ref: ref.user).items()}
            place = cache(at_field(first.user, first.field, self.fleet))
            fixes = cache(partial(evidence.fixes, refs)) if evidence.fixes else ()
            others = dict.fromkeys(each.title for each in users if each is not first.user)
            notes = (evidence.note, *([msg("also needed by {}", listing(others))] if others else []))
            for ref in users.values():
                finding = ref.finding(_message(first), place, notes=notes, help=evidence.help, fixes=fixes)
                yield replace(finding, lack=lack, depends_on_kustomization_spec=True).doubted(*evidence.doubts)

    @property
    def _belongs_in_git(self) -> bool:
        """Whether the object's absence alone deserves a warning.

        A Gateway or an issuer that several Kustomizations name is more likely made by Terraform than missing.
        """
        if self.row.outside_git is not OutsideGit.RARELY or not self.is_all_seen:
            return False
        _, group, kind, _, _ = self.target
        app = (self.target._replace(group=its_group, kind=its_kind) for its_group, its_kind in _PARTS_OF_AN_APP)
        if kind == "Service" and not any(map(self._inventory.beside, app)):
            return False  # Git runs nothing in that namespace, so the app is installed in another way
        # Where an operator is installed from elsewhere, its issuers and stores usually are too.
        is_defined = is_shipped(group, kind) or (group, kind) in self.cluster.catalog.own_kinds
        is_known = is_defined or self._inventory.of_kind(group, kind)
        has_one_owner = len({ref.user.owner for ref in self.refs}) == 1 and self.is_chosen_by_author
        return bool(is_known and has_one_owner) or is_flux_group(group)

    @property
    def _is_target_malformed(self) -> bool:
        """Whether the target seems to be there, with a misspelt kind or an invalid name. Another rule reports that."""
        target = self.target
        if any(self._inventory.named(kind, target.name) for kind in _misspellings(self.cluster)(target.kind)):
            return True
        near = refs_of(self.cluster).speller(target).mistyped_as(target.name)
        return not target.group.startswith("rbac.") and any(map(_INVALID_IN_A_NAME.search, near))


def absences(dangling: Iterable[ObjectRef], cluster: Cluster, fleet: Fleet) -> list[Absence]:
    return [Absence(refs, cluster, fleet) for refs in grouped(dangling, lambda ref: ref.target).values()]


def absent_targets(read: Reader, cluster: Cluster, fleet: Fleet) -> Iterator[Finding]:
    found = absences(read(cluster).dangling, cluster, fleet)
    for each in found:
        evidence = each.evidence
        is_only_absent_namespace = (
            len(found) == 1 and each.target.kind == "Namespace" and read(cluster).in_git["Namespace"]
        )
        if not evidence and is_only_absent_namespace and each.is_all_seen and each.is_unexplained:
            evidence = each.in_another_cluster()
        if evidence:
            yield from each.findings(evidence)


def made_outside_git(cluster: Cluster, fleet: Fleet) -> list[ObjectRef]:
    """One reference to each absent object that seems to be made outside Git, and that the settings do not list."""
    found = (each for read in (refs_of, namespace_refs_of) for each in absences(read(cluster).dangling, cluster, fleet))
    found = (each for each in found if each.is_unexplained and each.is_seen_enough)
    return [each.refs[0] for each in found if not each.evidence or each.evidence.doubts]


def _rank(ref: ObjectRef) -> tuple[object, ...]:
    user, row = ref.user, ref.row
    seriousness = ref.is_in_values, row.consequence is Consequence.MISTAKE, row.outside_git.value
    return *seriousness, isinstance(user, ChartObject), source_file_of(user), user.position


@once_for_each
def _terraform_files(tree: Tree) -> dict[str, list[File]]:
    """The Terraform files, by the lower-case kind of each Kubernetes object that they make."""
    found = defaultdict(list)
    # Iterating over `tree.files` would count as reading every file, so any edit would invalidate the cached result.
    for file in (tree.files[name] for name in tree.names_below(ROOT) if name.endswith((".tf", ".tofu"))):
        for kind in {"".join(each).replace("_", "").lower() for each in _TERRAFORM_KIND.findall(file.text.chars)}:
            found[kind].append(file)
    return found


@once_for_each
def _misspellings(cluster: Cluster) -> Callable[[str], list[str]]:
    """A function that, given a kind, returns the kinds in the cluster that are typos of it."""
    kinds = list(inventory_of(cluster).by_kind)
    return cache(lambda kind: [each for each in kinds if abs(len(each) - len(kind)) < 2 and is_typo(each, kind)])


def _message(ref: ObjectRef) -> Message:
    user, target = ref.user_title, ref.target
    if target.kind == "Namespace":
        return msg("{} needs the namespace {}, which nothing creates", user, target.name)
    where = msg("the namespace {}", target.namespace) if target.namespace else msg("the cluster")
    return msg("{} refers to {}, which is not in {}", user, _title(target), where)


def _title(key: ObjectKey) -> Message:
    return msg("{} {}", Message((key.kind,)) if key.kind.isascii() and key.kind.isalnum() else key.kind, key.name)
