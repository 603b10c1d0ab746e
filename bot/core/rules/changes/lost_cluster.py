"""A change stops a cluster from reading this repository, so that no later commit, not even a revert, can reach it.

It is an error where the root Kustomization is left with a path that does not exist, or prunes the source that it reads.

It is a warning where that may be meant: the root or its source is suspended or removed, or the FluxInstance goes; the
source follows another repository or branch, or uses other credentials; the root builds another directory; the
cluster's directory moves, or is left with no manifest. The running root still builds the old path, so move a directory
in two steps: copy it and change the path in both, and then delete the old one.

With no base to show that the cluster was ever here, a path that does not exist is only listed as not checked.

Before:

    # clusters/staging/flux-system/gotk-sync.yaml
    # (another cluster)

Bad:

    # clusters/prod/flux-system/gotk-sync.yaml
    apiVersion: kustomize.toolkit.fluxcd.io/v1
    kind: Kustomization
    metadata: {name: flux-system, namespace: flux-system}
    spec:
      interval: 10m
      path: ./cluster/prod  # <- error
      prune: true
      sourceRef: {kind: GitRepository, name: flux-system}

Good:

    @@ clusters/prod/flux-system/gotk-sync.yaml
    +apiVersion: source.toolkit.fluxcd.io/v1
    +kind: GitRepository
    +metadata: {name: flux-system, namespace: flux-system}
    +spec: {interval: 1m, url: https://example.com/team/fleet, ref: {branch: main}}
    +---
     apiVersion: kustomize.toolkit.fluxcd.io/v1
     kind: Kustomization
     metadata: {name: flux-system, namespace: flux-system}
     spec:
       interval: 10m
    -  path: ./cluster/prod
    +  path: ./clusters/prod
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import islice

from msgspec.structs import replace

from bot.core.flux.artifact.source_spec import followed_ref, pin_of, same_repository, without_credentials
from bot.core.flux.build.layers import kustomization_files
from bot.core.flux.entry.point import EntryPoint
from bot.core.flux.fleet import Cluster, Fleet, MissingPath
from bot.core.flux.gaps import source_file_of
from bot.core.flux.objects import FLUX_SOURCES, Object, shown
from bot.core.message import Message, msg
from bot.core.model.change import ClusterChange, cluster_changes, has_manifests
from bot.core.model.inventory import inventory_of
from bot.core.model.pruning import prunes, why_kept
from bot.core.rules.changes.support.locate_change import removed_field, removed_object
from bot.core.rules.finding import Consequence, Finding, span_of
from bot.core.rules.rule import Rule
from bot.core.source.location import roots_of
from bot.core.source.removed_lines import RemovedLines, removed_at
from bot.core.source.text import Span
from bot.core.source.tree import clamp, is_within
from bot.core.source.values import Data, Field, text_at, value_at

_MAIN_BRANCHES = ("main", "master")
_NO_PATH = "kustomization path not found: stat {}: no such file or directory"
_IRREVERSIBLE = msg("undo this unless it is meant: after the merge, a revert cannot reach the cluster")


def check(change: ClusterChange) -> Iterator[Finding]:
    old, new = change.before.cluster, change.after.cluster
    if old.root.is_cluster:
        yield from _moved(old, new, change.after.fleet)
        if not old.root.kustomization.is_assumed and not any(failure.owner.is_root for failure in new.failures):
            yield from _root_edits(change)
            yield from _source_edits(change)


def check_paths(head: Fleet, base: Fleet) -> Iterator[Finding]:
    """Finds declared roots that now build no directory, or another's. The head has no cluster to report these in."""
    changes = cluster_changes(head, base).values()
    before = [each.before.cluster for each in changes if not each.is_new]
    after = [each.after.cluster for each in changes if not each.is_removed]
    yield from (found for each in changes if each.is_removed for found in _emptied(each.before.cluster, head))
    earlier = {each.root.entry.declared_in: each.name for each in before}
    faults = (failure.fault for cluster in after for failure in cluster.failures)
    reported = {fault.path for fault in faults if isinstance(fault, MissingPath)}
    for entry in (*head.stranded, *(each.root.entry for each in after)):
        if not entry.location or entry.fleet_digest or entry.directory in reported:
            continue
        was = earlier.get(entry.declared_in)
        if head.tree.is_directory(entry.directory):
            if was and was != entry.directory and head.tree.is_directory(was):
                yield _builds_another(was, entry.directory, _path_of(entry, head))
        elif was or any(cluster.name == entry.directory for cluster in base.summaries):
            yield Finding(
                Consequence.FAILURE,
                msg(
                    "Flux deploys this cluster from {}, and after this change there is no such directory",
                    entry.directory,
                ),
                _path_of(entry, head),
                outcome=msg("Flux will apply no later commit"),
                flux_says=_NO_PATH.format(entry.directory),
                help=msg("correct the path" if was else "unless the cluster is retired, keep its directory"),
            ).doubted(None if was else msg("this Flux Kustomization is new, so no cluster may run it yet"))


def _emptied(old: Cluster, head: Fleet) -> Iterator[Finding]:
    """Flux stops at a path that is gone. It builds one that still has a README, and gets nothing."""
    root, left = old.root.kustomization, next(head.tree.names_below(old.name), None)
    if left and old.root.is_cluster and prunes(root) and not has_manifests(head.tree, old.name):
        message = msg("this change leaves no manifest in the cluster's directory, {}", old.name)
        outcome = msg("Flux will delete all that it deployed from {}", old.name)
        files = (old.files[path] for path in sorted(old.files) if is_within(path, old.name))
        removed = next((removed_at(each, 1, head.tree) for each in files if each.path not in head.tree.files), None)
        advice = msg("to retire the cluster and delete nothing in it, remove the whole directory")
        yield Finding(
            Consequence.MISTAKE, message, Span(left), field=old.name, removed=removed, outcome=outcome, help=advice
        )


def _builds_another(was: str, now: str, span: Span) -> Finding:
    message = msg("the cluster that Flux deploys from {} will be deployed from {} instead", was, now)
    outcome = msg("Flux will delete from that cluster whatever {} lacks", now)
    advice = msg("unless you are moving the cluster's directory, set the path to {}", was)
    return Finding(Consequence.MISTAKE, message, span, outcome=outcome, help=advice)


def _path_of(entry: EntryPoint, fleet: Fleet) -> Span:
    """An overlay of a shared file writes it in one of its own files."""
    assert entry.location
    written = re.compile(rf"""(?:path|value): *["']?((?:\./)?{re.escape(entry.directory)})/?(?![\w./-])""")
    for name in fleet.tree.names_below(entry.declared_in):
        if found := written.search(fleet.tree.files[name].text.chars):
            return Span(name, *found.span(1))
    return entry.location.nearest(("spec", "path")).span


def _moved(old: Cluster, new: Cluster, head: Fleet) -> Iterator[Finding]:
    was, now = old.root.entry, new.root.entry
    if old.name == new.name or any(each.directory == old.name for each in head.stranded):
        return
    # A Kustomization below the root goes on running, and hands the operator the new path.
    if now.instance and now.declared_in == was.declared_in and not is_within(was.declared_in, old.name):
        return
    yield Finding(
        Consequence.MISTAKE,
        msg("this change moves {} to {}, but the running cluster still builds the old path", old.name, new.name),
        _path_of(now, head) if now.location else _in_root(new, ("path",), head),
        field=old.name,
        outcome=msg("the cluster will get nothing from {}", new.name),
        flux_says="" if head.tree.is_directory(old.name) else _NO_PATH.format(was.path),
        help=msg("keep {}, with its path set to {}, and delete it once Flux has applied that", old.name, new.name),
    )


def _cut_off(
    cluster: Cluster, message: Message, span: Span, field: str, removed: RemovedLines | None = None
) -> Finding:
    root, outcome = cluster.root.kustomization, msg("Flux will apply no later commit of this branch")
    return Finding(
        Consequence.MISTAKE, message, span, root, root.id, field, removed=removed, outcome=outcome, help=_IRREVERSIBLE
    )


def _root_edits(change: ClusterChange) -> Iterator[Finding]:
    old, new, head = change.before.cluster, change.after.cluster, change.after.fleet
    before, after = old.root.kustomization, new.root.kustomization
    if after.is_suspended and not before.is_suspended:
        message = msg("this suspends {}, which deploys the whole cluster, so no commit can resume it", after.id)
        yield _cut_off(new, message, _in_root(new, ("suspend",), head), "suspend")
    if not isinstance(earlier := before.declaration, Object) or new.root.entry.instance:
        return
    if root := next((each for each in new.objects if each.id == earlier.id), None):
        path = clamp(text_at(root.data, "spec", "path"))
        is_sure = root is not after.declaration and not root.in_doubt and "$" not in shown(root.data, "spec", "path")
        if is_sure and path != new.root.entry.path and head.tree.is_directory(path):
            yield _builds_another(old.name, path, span_of(head.locate.field(root, ("spec", "path")), root))
    elif _source_object(new) and _is_pruned(earlier, change):  # with its source, that is reported
        message = msg(
            "Flux will delete {}, which deploys the whole cluster, and so all that it deployed", earlier.title
        )
        span, removed = _in_source(new, (), head), removed_object(earlier, change)
        if isinstance(renamed := after.declaration, Object):
            span, removed = span_of(head.locate.field(renamed, ("metadata", "name")), renamed), None
        yield _cut_off(new, message, span, "root", removed)


def _source_edits(change: ClusterChange) -> Iterator[Finding]:
    old, new, head = change.before.cluster, change.after.cluster, change.after.fleet
    before, after = old.root, new.root
    root, source, earlier = after.kustomization, _source_object(new), _source_object(old)
    if source and source.in_doubt:
        return
    if not source and not after.entry.instance and before.entry.instance:
        yield from _lost_sync(change)
    elif not source and not after.entry.instance and earlier:
        if not _is_pruned(earlier, change) and after.source == before.source:
            return
        message = msg("Flux will delete {}, through which the cluster reads this repository", earlier.title)
        doubt, removed = None, removed_object(earlier, change)
        if not isinstance(root.declaration, Object):
            doubt = msg("the cluster's first Flux Kustomization is not in Git, so it may read another source")
        elif root.source != before.source:
            doubt = msg("that source may have been created in the cluster by hand")
            message = msg("the cluster will read from {}, which it does not define", str(root.source))
            removed = None
        span = _in_root(new, ("sourceRef",), head)
        yield replace(_cut_off(new, message, span, "source", removed), consequence=Consequence.FAILURE).doubted(doubt)
    elif before.source_spec and after.source_spec:
        is_other = source and after.source != before.source and change.earlier(source)
        for field, message in islice(_edits(before.source_spec, after.source_spec), 1):
            span = _in_root(new, ("sourceRef", "name"), head) if is_other else _in_source(new, field, head)
            removed = removed_field(earlier, source, ("spec", *field), change) if earlier and source else None
            yield _cut_off(new, message, span, str(field[0]), None if is_other else removed)


def _lost_sync(change: ClusterChange) -> Iterator[Finding]:
    """The operator removes the root and its source when the FluxInstance, or its `sync`, goes."""
    old, new, head = change.before.cluster, change.after.cluster, change.after.fleet
    earlier, instance = _instance_object(old), _instance_object(new)
    if not earlier or new.failures or (instance and value_at(instance.data, "spec", "sync")):
        return
    if instance or _is_pruned(earlier, change):
        span = span_of(head.locate.field(instance, ("spec",)), instance) if instance else _in_root(new, (), head)
        removed = removed_field(earlier, instance, ("spec", "sync"), change) if instance else None
        message = msg("{} will no longer connect the cluster to this repository", earlier.title)
        yield _cut_off(new, message, span, "source", removed if instance else removed_object(earlier, change))


def _is_pruned(gone: Object, change: ClusterChange) -> bool:
    """The root applies a change to its own spec only after it has pruned, so the base's spec is the one in force."""
    is_active = prunes(gone.owner) and not gone.owner.is_suspended
    return is_active and not why_kept(gone, change) and not change.why_unseen(gone)


def _edits(before: Data, after: Data) -> Iterator[tuple[Field, Message]]:
    """Those to the root's source that may end its reading of this repository."""
    was, now = (without_credentials(shown(spec, "url")) for spec in (before, after))
    if was and now and was != now and not same_repository(was, now):
        yield ("url",), msg("the cluster will follow {} instead of {}", now, was)
    if after.get("suspend") is True and before.get("suspend") is not True:
        yield ("suspend",), msg("this suspends the cluster's reading of this repository, so no commit can resume it")
    old, new = _followed(before), _followed(after)
    is_back_on_main = new[0] == "branch" and new[1] in _MAIN_BRANCHES and old[1] not in _MAIN_BRANCHES
    # A cluster that is pinned to a release moves to the next one. An artifact's tag such as `latest` is its branch.
    is_moving = old[0] == "branch" or (now.startswith("oci://") and old[0] == "tag" and not re.search(r"\d", old[1]))
    if is_moving and new != old and not is_back_on_main:
        key = (pin_of(after) or new)[0]
        yield ("ref", key), msg("the cluster will follow {} instead of {}", _named(*new), _named(*old))
    if (secret := shown(before, "secretRef", "name")) and secret != shown(after, "secretRef", "name"):
        yield (
            ("secretRef", "name"),
            msg("the cluster will no longer read this repository with the credentials in Secret {}", secret),
        )


def _followed(spec: Data) -> tuple[str, str]:
    """With the default of a source that names no ref."""
    is_oci = shown(spec, "url").startswith("oci://")
    return followed_ref(spec) or (("tag", "latest") if is_oci else ("branch", "master"))


def _named(form: str, value: str) -> Message:
    return msg("the {} {}", Message(({"name": "ref", "semver": "range"}.get(form, form),)), value)


def _source_object(cluster: Cluster) -> Object | None:
    sources = inventory_of(cluster).of_kind(FLUX_SOURCES, cluster.root.source.kind)
    return next((each for each in sources if each.reference == cluster.root.source), None)


def _instance_object(cluster: Cluster) -> Object | None:
    return next((each for each in cluster.objects if each.kind == "FluxInstance" and each.is_local), None)


def _in_root(cluster: Cluster, field: Field, fleet: Fleet) -> Span:
    """With no root left in Git, the nearest thing is the file that its build starts from."""
    root = cluster.root.kustomization
    if root.declaration:
        return span_of(fleet.locate.spec(root, ("spec", *field)), root)
    files = sorted(name for name in cluster.files if is_within(name, cluster.name))
    return Span(next(iter(kustomization_files(fleet.tree, cluster.name) or files), source_file_of(root)))


def _in_source(cluster: Cluster, field: Field, fleet: Fleet) -> Span:
    entry = cluster.root.entry
    if source := _source_object(cluster):
        return span_of(fleet.locate.field(source, ("spec", *field)), source)
    in_sync = ("pullSecret",) if field[:1] == ("secretRef",) else field[:1]
    if entry.instance and (instance := _instance_object(cluster)):
        return span_of(fleet.locate.field(instance, ("spec", "sync", *in_sync)), instance)
    if entry.location and entry.instance and (sync := entry.location.parent):
        return sync.nearest(in_sync).span
    documents = roots_of(entry.location.file) if entry.location else ()
    written = next((each for each in documents if each.find("spec", "url")), None)
    return written.nearest(("spec", *field)).span if written else _in_root(cluster, (), fleet)


RULE = Rule(
    "lost-cluster",
    msg("A cluster that no longer reads Git cannot be repaired through Git."),
    change=check,
    fleet_change=check_paths,
)
