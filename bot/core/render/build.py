"""One run of a program: what goes in, and what comes out."""

from __future__ import annotations

import hashlib
from dataclasses import dataclass
from functools import cached_property

from bot.core.render.programs import Program
from bot.core.source.tree import Tree


@dataclass(frozen=True)
class Build:
    program: Program
    arguments: tuple[str, ...]
    inputs: Tree

    @cached_property
    def key(self) -> str:
        contents = sorted((name, file.blob.digest) for name, file in self.inputs.files.items())
        return hashlib.sha256(ascii((self.program, self.arguments, contents)).encode()).hexdigest()


@dataclass(frozen=True)
class Outcome:
    output: str
    error: str | None
    """The program's complaint about its inputs, with paths from the root of the inputs."""
