"""The peers, installed once into the user's data directory. It needs no root."""

from __future__ import annotations

import subprocess
from pathlib import Path

import platformdirs

from scripts import conda
from scripts.api_server import FLUX_VERSION

FLUX_LOCAL_VERSION = "8.4.0"


def installed_peers() -> Path:
    """The directory that holds flux and flux-local, which needs a Python of its own."""
    prefix = platformdirs.user_data_path("preflux-programs") / f"flux-local-{FLUX_LOCAL_VERSION}-flux-{FLUX_VERSION}"
    specs = ["python 3.13.*", "pip", f"flux =={FLUX_VERSION}"]

    if not (complete := prefix / ".complete").exists():
        conda.install(prefix, *specs)
        pip = [str(prefix / "bin" / "python"), "-m", "pip", "install", "--quiet"]
        subprocess.run([*pip, f"flux-local=={FLUX_LOCAL_VERSION}"], check=True)
        complete.touch()
    return prefix / "bin"
