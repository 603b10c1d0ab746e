"""Puts into words what a build could not see."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from bot.core.flux.build.layout import Blocker
from bot.core.flux.fleet import Gap
from bot.core.flux.objects import Kustomization, Object, Reference
from bot.core.prose import say
from bot.core.source.tree import ROOT


def build_gaps(owner: Kustomization, absent_holders: Sequence[Reference]) -> Iterator[Gap]:
    assert owner.built
    for blocked in owner.built.unseen:
        step, obstacle = blocked.step, blocked.obstacle
        path = step.location.file.path if step and step.location else home_of(owner)
        if obstacle.blocker is Blocker.REMOTE:
            yield Gap(path, say("{} is remote, and was not fetched", without_credentials(obstacle.entry)))
        elif obstacle.blocker is Blocker.UNREADABLE:
            yield Gap(obstacle.name, say("kustomize can read this YAML, but preflux cannot"), ROOT)
        else:
            yield Gap(path, say("preflux cannot follow {}", obstacle.entry), obstacle.name or obstacle.entry)
    if owner.built.faults:
        reason = say("Kustomization {} does not build; what its broken parts hold or change was not checked", owner.id)
        yield Gap(home_of(owner), reason, ROOT)
    elif owner.built.doubted:
        reason = say(
            "{} objects of Kustomization {} may be changed by a part that was not seen",
            len(owner.built.doubted),
            owner.id,
        )
        yield Gap(home_of(owner), reason)
    for holder in absent_holders:
        yield Gap(owner.cluster, say("{} is not in Git, so values that use its variables are unknown", str(holder)))


def home_of(subject: Kustomization | Object) -> str:
    """The file that holds it, as well as can be told without tracing."""
    if isinstance(subject, Object):
        file = subject.built.layout.artifact.files.get(subject.printed.origin)
        return file.path if file else subject.printed.generated_in or home_of(subject.owner)
    if isinstance(subject.declaration, Object):
        return home_of(subject.declaration)
    return subject.declaration.file.path if subject.declaration else subject.cluster


def without_credentials(url: str) -> str:
    scheme, mark, rest = url.partition("://")
    host, slash, path = rest.partition("/")
    return f"{scheme}://{host.rpartition('@')[2]}{slash}{path}" if mark and not scheme.endswith("ssh") else url
