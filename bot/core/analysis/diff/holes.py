"""What a build lacks, in a form that compares: the same hole in base and head hides no change."""

from __future__ import annotations

from collections.abc import Hashable

from bot.core.flux.build.result import BlockedStep, BrokenDocument, FailedStep
from bot.core.flux.fleet import Failure, RefusedObject
from bot.core.flux.objects import Kustomization


def unseen_parts(owner: Kustomization | None) -> set[str]:
    return {each.obstacle.entry for each in owner.built.unseen} if owner and owner.built else set()


def broken_part(failure: Failure) -> Hashable:
    fault, built = failure.fault, failure.owner.built
    if isinstance(fault, BrokenDocument):
        return fault.file.blob.digest
    if isinstance(fault, RefusedObject):
        return fault.object.printed.text, fault.message
    if isinstance(fault, BlockedStep) and built:
        unreadable = built.layout.artifact.files.get(fault.obstacle.name)
        return fault.obstacle, unreadable and unreadable.blob.digest
    if isinstance(fault, FailedStep) and built:
        # What was set aside may be any part of the build.
        return fault.message, repr(failure.owner.spec), *(each.blob.digest for each in built.layout.files.values())
    return type(fault).__name__, repr(failure.owner.spec)
