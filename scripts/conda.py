"""Installs the programs that tests, generators and benchmarks run, from conda-forge."""

from __future__ import annotations

import asyncio
from pathlib import Path

import rattler


def install(prefix: Path, *specs: str) -> None:
    async def solve_and_install() -> None:
        records = await rattler.solve(["conda-forge"], specs, virtual_packages=rattler.VirtualPackage.detect())
        await rattler.install(records, prefix, show_progress=False)

    asyncio.run(solve_and_install())
