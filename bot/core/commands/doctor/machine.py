"""The programs that preflux runs here, and how well the kernel confines them."""

from __future__ import annotations

import shutil
from collections.abc import Iterator

from bot.core.commands.doctor.observation import Observation, Section, fault
from bot.core.errors import PrefluxError
from bot.core.message import Message, msg
from bot.core.tools.confinement import lack_of_landlock, lack_of_seccomp
from bot.core.tools.programs import HELM, KUSTOMIZE, Program, executable


def check_programs() -> Section:
    git = Observation("mend", msg("git is not on PATH"), msg("install git"))
    if found := shutil.which("git"):
        git = Observation("ok", msg("git is {}", found))
    return Section("Programs", (git, _program(KUSTOMIZE), _program(HELM), *_confinement()))


def _program(program: Program) -> Observation:
    try:
        path = executable(program)
    except PrefluxError as error:
        return fault(error)
    return Observation("ok", msg("{} is {}", Message((f"{program.name} {program.series}",)), str(path)))


def _confinement() -> Iterator[Observation]:
    for what, lack, needs in (
        (msg("other files and programs (Landlock)"), lack_of_landlock(), msg("Linux 5.13 with Landlock turned on")),
        (msg("the network (seccomp)"), lack_of_seccomp(), msg("Linux and libseccomp")),
    ):
        if lack:
            fact = msg("only preflux's own checks keep kustomize and helm from {}: {}", what, Message((lack,)))
            yield Observation("note", fact, msg("to review strangers' changes, use a machine with {}", needs))
        else:
            yield Observation("ok", msg("the kernel denies kustomize and helm {}", what))
