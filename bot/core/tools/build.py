"""One run of a program: what goes in, and what comes out."""

from __future__ import annotations

import hashlib
from functools import cached_property

from msgspec import Struct

from bot.core.source.tree import Tree
from bot.core.tools.programs import Program


class Build(Struct, frozen=True, dict=True):
    program: Program
    arguments: tuple[str, ...]
    inputs: Tree

    @cached_property
    def key(self) -> str:
        contents = sorted((name, file.blob.digest) for name, file in self.inputs.files.items())
        return hashlib.sha256(ascii((self.program, self.arguments, contents)).encode()).hexdigest()


class Outcome(Struct, frozen=True):
    output: str
    error: str | None
    """The program's complaint about its inputs, with paths from the root of the inputs."""
