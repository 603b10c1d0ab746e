"""The Flux repository in which each manifest is tried, alone in a Kustomization of its own."""

from __future__ import annotations

from functools import cache
from pathlib import Path

from scripts.api_server import FLUX_VERSION, KUBERNETES_VERSION

HOME = Path(__file__).with_name("fleet")
MANIFEST = "apps/manifest.yaml"
SETTINGS = {".preflux.yaml": f'versions: {{kubernetes: "{KUBERNETES_VERSION.rpartition(".")[0]}"}}\n'.encode()}


@cache
def surroundings() -> dict[str, bytes]:
    """Every file that Flux reads, but for the manifest."""
    files = {file.relative_to(HOME).as_posix(): file.read_bytes() for file in sorted(HOME.rglob("*.yaml"))}
    return files | {
        "clusters/production/flux-system/gotk-components.yaml": f"# Flux Version: v{FLUX_VERSION}\n".encode()
    }
