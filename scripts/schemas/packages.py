"""Pinned packages of PyPI and npm that are read as data. They are never installed or imported."""

from __future__ import annotations

import subprocess
import sys
import tarfile
import tempfile
import zipfile
from io import BytesIO
from pathlib import Path


def wheel_files(requirement: str, suffix: str) -> dict[str, bytes]:
    """The files of the wheel whose paths end in `suffix`."""
    with tempfile.TemporaryDirectory() as directory:
        flags = ["--quiet", "--no-deps", "--only-binary=:all:", "--ignore-requires-python", f"--dest={directory}"]
        subprocess.run([sys.executable, "-m", "pip", "download", *flags, requirement], check=True)
        (path,) = Path(directory).iterdir()
        wheel = zipfile.ZipFile(BytesIO(path.read_bytes()))
    return {name: wheel.read(name) for name in sorted(wheel.namelist()) if name.endswith(suffix)}


def npm_files(package: str, suffixes: tuple[str, ...] = ("",)) -> dict[str, bytes]:
    with tempfile.TemporaryDirectory() as directory:
        subprocess.run(["npm", "pack", "--silent", package], cwd=directory, check=True, stdout=subprocess.DEVNULL)
        (path,) = Path(directory).iterdir()
        with tarfile.open(path) as archive:
            wanted = (each for each in archive if each.name.endswith(suffixes))
            return {each.name: file.read() for each in wanted if (file := archive.extractfile(each))}
