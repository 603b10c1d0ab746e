"""Analyses a tiny change, so that what every analysis imports, reads and compiles is there before the first fork."""

from __future__ import annotations

from contextlib import suppress

from bot.core.analysis.analyse import analyse
from bot.core.analysis.report import Report
from bot.core.disk_cache import code_fingerprint
from bot.core.source.tree import Tree
from bot.core.tools.programs import HELM, executable

_SYNC = b"""\
apiVersion: source.toolkit.fluxcd.io/v1
kind: GitRepository
metadata: {name: flux-system, namespace: flux-system}
spec: {interval: 1m, url: "ssh://git@example.com/fleet", ref: {branch: main}}
---
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata: {name: flux-system, namespace: flux-system}
spec: {interval: 1m, path: ./cluster, prune: true, sourceRef: {kind: GitRepository, name: flux-system}}
"""
_RELEASE = b"""\
apiVersion: source.toolkit.fluxcd.io/v1
kind: HelmRepository
metadata: {name: charts, namespace: default}
spec: {interval: 1m, url: "https://example.com/charts"}
---
apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata: {name: web, namespace: default}
spec: {interval: 1m, chart: {spec: {chart: web, sourceRef: {kind: HelmRepository, name: charts}}}}
"""
_BASE = {".preflux.yaml": b"advisory: false\n", "cluster/flux-system/gotk-sync.yaml": _SYNC, "cluster/a.yaml": _RELEASE}
_CHANGE = {
    "cluster/a.yaml": _RELEASE.replace(b"1m", b"2m"),
    "cluster/b.yaml": b"apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: web\n",
}


def warm_up() -> Report | None:
    """It contacts no host, and its threads have ended when it returns."""
    # The core imports these at its first fetch, which would be in every fork.
    from bot.core.remote import transport  # noqa: F401
    from bot.core.remote.protocols import git, helm_repository, oci  # noqa: F401

    code_fingerprint()
    with suppress(Exception):  # a real analysis will fail in the same way, and report it in its check
        executable(HELM)
        return analyse(Tree.of(_BASE | _CHANGE), Tree.of(_BASE))
    return None
