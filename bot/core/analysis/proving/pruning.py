"""Whether a fix would make Flux delete an object that is live."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence

from bot.core.flux.build.result import BrokenDocument
from bot.core.flux.fleet import Failure, Fleet
from bot.core.flux.helm.release import ChartObject
from bot.core.flux.objects import MadeObject, Object
from bot.core.kube.schemas.catalog import Scope
from bot.core.model.change import ClusterChange, Key, Side, changes
from bot.core.rules.changes.support.data_loss import data_in, is_prunable
from bot.core.rules.changes.support.removals import prunes
from bot.core.rules.changes.support.updates import is_valid, recreated_by, refused_edits
from bot.core.rules.finding import Finding
from bot.core.rules.shared.renamed import missing_path_of
from bot.core.source.tree import Tree, is_within


def prunes_live_object(
    cured: Sequence[Finding], before: Fleet, after: Fleet, base: Fleet | None, walk: Callable[[Tree], Fleet]
) -> bool:
    """What the base applies is live. With none, what the tree applies before the fix is, and what a missing path held.

    What the author's own change removes is not the fix's doing.
    """
    repaired = {each.owner for each in cured if each.stops_build}
    for fix in changes(after, before):
        failures = [each for each in fix.before.cluster.failures if each.owner in repaired]
        if base:
            earlier = [base]
        elif _prunes_own(fix, cured):
            return True
        else:
            paths = filter(None, map(missing_path_of, failures))
            earlier = [walk(tree) for tree in dict.fromkeys(map(before.earlier, paths)) if tree]
        shown = set(_objects(fix.before, fix.after)) if base else set()
        for live in (each for fleet in earlier for each in changes(after, fleet)):
            if live.after.cluster is fix.after.cluster and any(
                key in shown or _was_hidden(gone, failures, before.tree) for key, gone in _deleted(live)
            ):
                return True
    return False


def _prunes_own(fix: ClusterChange, cured: Sequence[Finding]) -> bool:
    """With a base, the rules of changes report a reinstall or a forced update. With none they do not run."""
    errors = [each for each in cured if each.fails and each.cluster == fix.before.cluster.name]
    refused = {each.subject for each in errors}
    deleted = [gone for _, gone in _deleted(fix)]
    deleted += [old for old, new in fix.releases() if fix.reinstalled_by(old, new)]
    deleted += [
        old
        for old, new in fix.updates()
        if recreated_by(old, new) and data_in(old, fix.before) and refused_edits(old, new, fix)
    ]
    # Where the error is in an object's namespace, nothing can be live in that namespace.
    absent = {each.namespace for each in deleted if each.id in refused}
    absent |= {each.name for each in fix.before.cluster.objects if each.kind == "Namespace" and each.id in refused}
    return any(
        refused.isdisjoint(each.id for each in _with_makers(gone)) and gone.namespace not in absent - {""}
        for gone in deleted
    )


def _deleted(change: ClusterChange) -> Iterator[tuple[Key, Object]]:
    before, after = change.before, change.after
    kept = _objects(after, after)
    for key, old in _objects(before, after).items():
        if key in kept or old.in_doubt or not is_prunable(old):
            continue
        if isinstance(old, ChartObject) and after.charted(old.maker) is None:
            continue  # either the HelmRelease is gone too, or what it renders is not known
        owners = (old.owner, after.owners.get(old.owner.id, old.owner))
        is_pruned = isinstance(old, MadeObject) or any(prunes(each) or each.is_tentative for each in owners)
        lacks_namespace = (
            not key.namespace and before.cluster.catalog.scope(old.api_version, old.kind) is Scope.NAMESPACED
        )
        if is_pruned and not lacks_namespace and is_valid(old, before):
            yield key, old


def _objects(side: Side, keyed_by: Side) -> dict[Key, Object]:
    """One side gives all keys, since a CRD may change a kind's scope. A generator's hash is no part of them."""
    return {
        keyed_by.key(each)._replace(name=each.stable_name): each
        for each in side.cluster.objects_with_charts()
        if not (isinstance(each, ChartObject) and each.is_hook)
    }


def _was_hidden(gone: Object, failures: Sequence[Failure], head: Tree) -> bool:
    """Whether a failure that the fix repairs may be why the head lacks it, and not the author's wish."""
    failures = [each for each in failures if each.owner.id == gone.owner.id]
    if not failures or isinstance(gone, MadeObject):
        return False
    layout, printed = gone.built.layout, gone.printed
    layer = layout.layers.get(printed.generated_in)
    file = layer.file if layer else layout.artifact.files.get(printed.origin)
    if file is None or file.is_foreign:
        return True
    if (now := head.files.get(file.path)) is None:
        return any(is_within(file.path, path) for path in filter(None, map(missing_path_of, failures)))
    if any(name in file.text.chars and name not in now.text.chars for name in (gone.stable_name, gone.namespace)):
        return False
    # A manifest that does not parse hides only its own objects.
    return any(
        not (isinstance(each.fault, BrokenDocument) and each.fault.step) or each.fault.file.path == file.path
        for each in failures
    )


def _with_makers(rendered: Object) -> Iterator[Object]:
    yield rendered
    maker = rendered.maker if isinstance(rendered, MadeObject) else rendered.owner.declaration
    if isinstance(maker, Object):
        yield from _with_makers(maker)
