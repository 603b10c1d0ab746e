"""The programs that preflux runs here, and how well the kernel confines them."""

from __future__ import annotations

import shutil
from collections.abc import Iterator

from bot.core.analysis.checkup.observation import Observation, Section, fault
from bot.core.errors import PrefluxError
from bot.core.prose import Prose, say
from bot.core.render.confinement import lack_of_landlock, lack_of_seccomp
from bot.core.render.programs import HELM, KUSTOMIZE, Program, executable


def check_programs() -> Section:
    return Section("Programs", (_git(), _program(KUSTOMIZE), _program(HELM), *_confinement()))


def _git() -> Observation:
    if found := shutil.which("git"):
        return Observation("ok", say("git is {}", found))
    return Observation("mend", say("git is not on PATH"), say("install git"))


def _program(program: Program) -> Observation:
    try:
        path = executable(program)
    except PrefluxError as error:
        return fault(error)
    return Observation("ok", say("{} is {}", Prose((f"{program.name} {program.series}",)), str(path)))


def _confinement() -> Iterator[Observation]:
    for what, lack, needs in (
        (say("other files and programs (Landlock)"), lack_of_landlock(), say("Linux 5.13 with Landlock turned on")),
        (say("the network (seccomp)"), lack_of_seccomp(), say("Linux and libseccomp")),
    ):
        if lack:
            fact = say("only preflux's own checks keep kustomize and helm from {}: {}", what, Prose((lack,)))
            yield Observation("note", fact, say("to review strangers' changes, use a machine with {}", needs))
        else:
            yield Observation("ok", say("the kernel denies kustomize and helm {}", what))
