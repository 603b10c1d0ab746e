"""A Flux Kustomization's `spec.path` is not a directory of its source, and that source is this repository."""

from __future__ import annotations

from collections.abc import Iterator

from bot.core.flux.fleet import Failure, Fleet, MissingPath
from bot.core.prose import say
from bot.core.rules.rule import FailureRule, Finding, fix_of, span_of
from bot.core.rules.shared.paths import respelt, why_absent
from bot.core.source.yaml_edits import replace_within


def check(failure: Failure, fleet: Fleet) -> Iterator[Finding]:
    missing, owner = failure.fault, failure.owner
    if not isinstance(missing, MissingPath):
        return
    place = fleet.locate.spec(owner, ("spec", "path"))
    is_file = missing.path in missing.artifact.files
    reason = say("it is a file") if is_file else why_absent(missing.path, fleet.tree, missing.artifact)
    written = place.scalar.text if place and place.scalar else ""
    meant = None if reason else respelt(written, missing.path, missing.artifact)
    edit = replace_within(place.file, place.scalar, written, meant) if meant and place and place.scalar else None
    yield Finding(
        "error",
        say("Kustomization {} builds {}, and there is no such directory", owner.name, missing.path),
        span_of(place, owner),
        owner,
        owner.id,
        flux_says=f"kustomization path not found: stat {missing.path}: no such file or directory",
        notes=(reason,) if reason else (),
        help=say("correct the path, or add the directory; Git keeps no empty one"),
        fixes=fix_of(say("write {}", meant or ""), edit),
    )


RULE = FailureRule("missing-path", say("A Kustomization with nothing to build never becomes ready."), check)
