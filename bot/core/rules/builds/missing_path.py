"""A Flux Kustomization's `spec.path` is not a directory of its source.

Where that is another source, and a merge here may publish the directory to it, it is a warning.

A directory whose manifests are all excluded from the source still exists. Flux then applies nothing and prunes
everything, which is a warning.

Bad:

    @@ clusters/prod/apps.yaml
    -  path: ./apps
    +  path: ./app  # <- error, fixable

    # apps/account.yaml
    apiVersion: v1
    kind: ServiceAccount
    metadata: {name: reporter, namespace: default}

Good:

    @@ clusters/prod/apps.yaml
    -  path: ./app
    +  path: ./apps
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from msgspec.structs import replace

from bot.core.fixes.fix import Fix, fix_of
from bot.core.fixes.shared_edits import rewrite
from bot.core.flux.entry.file_index import is_manifest
from bot.core.flux.entry.own_source import source_of
from bot.core.flux.fleet import Cluster, Failure, Fleet, MissingPath
from bot.core.flux.objects import Kustomization, Object
from bot.core.kube.schemas.releases import Certainty
from bot.core.message import msg
from bot.core.model.change import ClusterChange
from bot.core.model.flux_objects import owner_id
from bot.core.rules.finding import Consequence, Finding, Lack, span_of
from bot.core.rules.rule import Rule
from bot.core.rules.shared.missing_paths import (
    follow_rename,
    is_excluded,
    let_in,
    may_be_meant,
    nearest_meant,
    not_committed,
    why_absent,
)
from bot.core.source.location import Location
from bot.core.source.text import Span
from bot.core.source.tree import ROOT, YAML_SUFFIXES, Tree, clamp
from bot.core.source.values import text_at
from bot.core.suggest import nearest_path


def check(failure: Failure, fleet: Fleet) -> Iterator[Finding]:
    missing, owner = failure.fault, failure.owner
    if not isinstance(missing, MissingPath):
        return
    place = fleet.locate.spec(owner, ("spec", "path"))
    is_file = missing.path in missing.artifact.files
    repository = Tree() if owner.external else fleet.tree
    reason = msg("it is a file") if is_file else why_absent(missing.path, repository, missing.artifact)
    finding = _finding(owner.name, missing.path, span_of(place, owner), owner, owner.id).noted(reason)
    finding = finding.doubted(missing.doubt)
    if owner.external and owner.external.source:
        finding = finding.noted(msg("its source is {}, at {}", owner.external.source.title, owner.external.revision))
        if fleet.tree.is_directory(missing.path):
            doubt = msg("this repository has the directory; the source may be made from it, or be the wrong one")
            finding = finding.doubted(doubt)
    written = place.scalar.text if place and place.scalar else ""
    if reason or "$" in written:
        yield finding
        return
    history, followed = follow_rename(failure, place, written, fleet)
    base = None
    if place and not (history or owner.external) and (advice := not_committed(failure, place, written, fleet)):
        finding, base = replace(finding, help=advice), fleet.earlier(ROOT)

    def fixes() -> tuple[Fix, ...]:
        choices = may_be_meant(missing.path, missing.artifact.directories, owner.cluster)
        return followed + _respelt(place, written, ROOT, choices, base)

    lack = Lack(msg("the manifests of Kustomization {}", owner.name), partial(_directory_of, owner.id))
    yield replace(finding.noted(history), lack=lack, fixes=fixes)


def _directory_of(name: str, cluster: Cluster) -> str:
    return next((each.built.layout.directory for each in cluster.kustomizations if each.id == name and each.built), "")


def check_excluded(cluster: Cluster, fleet: Fleet) -> Iterator[Finding]:
    for owner in cluster.kustomizations:
        if not owner.built or owner.external or owner.built.layout.files:
            continue
        directory, artifact = owner.built.layout.directory, owner.built.layout.artifact
        names = (name for name in fleet.tree.names_below(directory) if name.endswith(YAML_SUFFIXES))
        inside = [name for name in names if is_manifest(fleet.tree.files[name])]
        if any(is_excluded(path, fleet.tree, artifact) for path in inside):
            yield Finding(
                Consequence.MISTAKE,
                msg("every manifest in {} is excluded from the source, so {} applies nothing", directory, owner.name),
                span_of(fleet.locate.spec(owner, ("spec", "path")), owner),
                owner,
                owner.id,
                outcome=msg("Flux will deploy nothing from {}", directory),
                help=msg("move the manifests, or let them in through {}", ".sourceignore"),
                fixes=let_in(directory, fleet.tree),
            )


def check_change(change: ClusterChange) -> Iterator[Finding]:
    """A source that is only assumed to be this repository is not built, but the base may show that it is this one."""
    old, new, head = change.before.cluster, change.after.cluster, change.after.fleet
    if new.root.source_certainty is Certainty.STATED:
        return
    was_built = {each.id: each.source for each in old.kustomizations if _is_built_from_here(each)}
    walked = {each.id for each in new.kustomizations if not each.is_assumed}
    root = new.root.entry.artifact_root
    for each in new.objects:
        if not each.is_flux_kustomization or each.in_doubt or owner_id(each) in walked:
            continue
        source, written = source_of(each), text_at(each.data, "spec", "path")
        path = clamp(f"{root}/{written}")
        if source not in (old.root.source, new.root.source) or "$" in written or head.tree.is_directory(path):
            continue
        is_lost = was_built.get(owner_id(each)) == source
        if not is_lost and (change.earlier(each) or not nearest_path(written, root, list(head.tree.directories))):
            continue
        place = head.locate.field(each, ("spec", "path"))
        finding = replace(
            _finding(each.name, path, span_of(place, each), each.owner, each.id, said=clamp(written)),
            consequence=Consequence.NOT_READY,
            outcome=msg("{} will never become ready", each.title),
            fixes=partial(_respelt, place, written, root, list(head.tree.directories), None, each),
        )
        guess = msg("{} is taken to be this repository", str(source))
        yield finding.noted(guess) if is_lost and source.kind == "GitRepository" else finding.doubted(guess)


def _is_built_from_here(owner: Kustomization) -> bool:
    return bool(owner.built and owner.built.layout.directory != ROOT and not owner.external and not owner.is_assumed)


def _finding(name: str, path: str, span: Span, owner: Kustomization, subject: str, said: str = "") -> Finding:
    return Finding(
        Consequence.FAILURE,
        msg("Kustomization {} builds {}, and there is no such directory", name, path),
        span,
        owner,
        subject,
        flux_says=f"kustomization path not found: stat {said or path}: no such file or directory",
        help=msg("commit the directory with a file in it, since Git keeps no empty one; or correct the path"),
    )


def _respelt(
    place: Location | None, written: str, root: str, choices: list[str], base: Tree | None, *changes: Object
) -> tuple[Fix, ...]:
    meant, title = nearest_meant(written, root, choices, base)
    return fix_of(title, rewrite(place, written, meant), changes=changes)


RULE = Rule(
    "missing-path",
    msg(
        "Flux deploys nothing from a path that it cannot find, and it sees only committed files that nothing excludes."
    ),
    failure=check,
    cluster=check_excluded,
    change=check_change,
)
