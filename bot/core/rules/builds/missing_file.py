"""A kustomization names a file or directory that Flux will not find.

Flux builds from an archive of the repository. It holds no symbolic link, nothing that `.sourceignore` or the default
patterns exclude, and nothing above the repository's root.
"""

from __future__ import annotations

from collections.abc import Iterator

from bot.core.flux.build.layout import Blocker, Obstacle
from bot.core.flux.build.result import BlockedStep
from bot.core.flux.fleet import Failure, Fleet
from bot.core.prose import Prose, say
from bot.core.rules.rule import FailureRule, Finding, fix_of, span_of
from bot.core.rules.shared.paths import respelt, why_absent
from bot.core.source.tree import Tree
from bot.core.source.yaml_edits import replace_within


def check(failure: Failure, fleet: Fleet) -> Iterator[Finding]:
    blocked, built = failure.fault, failure.owner.built
    if not isinstance(blocked, BlockedStep) or not built:
        return
    obstacle, artifact = blocked.obstacle, built.layout.artifact
    if not (wording := _wording(obstacle, artifact)):
        return
    place = fleet.locate.step(failure.owner, blocked.step, obstacle.field)
    is_missing = obstacle.blocker is Blocker.MISSING
    reason = why_absent(obstacle.name, fleet.tree, artifact) if is_missing else None
    meant = respelt(obstacle.entry, obstacle.name, artifact) if is_missing and not reason else None
    edit = replace_within(place.file, place.scalar, obstacle.entry, meant) if meant and place and place.scalar else None
    yield Finding(
        "error",
        wording[0],
        span_of(place, failure.owner),
        failure.owner,
        field=obstacle.entry,
        flux_says=wording[1],
        notes=(reason,) if reason else (),
        help=say("correct the path, add what it names, or remove the entry"),
        fixes=fix_of(say("write {}", meant or ""), edit),
    )


def _wording(obstacle: Obstacle, artifact: Tree) -> tuple[Prose, str] | None:
    entry, name = obstacle.entry, obstacle.name
    match obstacle.blocker:
        case Blocker.MISSING if artifact.is_directory(name):
            return say("{} is a directory, where a file is needed", entry), f"read {name}: is a directory"
        case Blocker.MISSING:
            return say(
                "Flux will not find {}", entry
            ), f"kustomize build failed: open {name}: no such file or directory"
        case Blocker.OUTSIDE:
            said = "kustomize build failed: fs-security-constraint: path is not in or below the artifact's root"
            return say("{} lies outside the repository", entry), said
        case Blocker.NO_KUSTOMIZATION:
            names = "'kustomization.yaml', 'kustomization.yml' or 'Kustomization'"
            said = f"unable to find one of {names} in directory '{name}'"
            return say("the directory {} has no {}", entry, "kustomization.yaml"), said
    return None


RULE = FailureRule("missing-file", say("One entry that kustomize cannot load stops the whole Kustomization."), check)
