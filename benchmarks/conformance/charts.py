"""Installs and upgrades small charts with helm on a real API server, through kustomize as Flux 2.9 does.

The rules were written against these charts.
"""

from __future__ import annotations

import json
import os
import subprocess
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from benchmarks.conformance.display import count_table
from bot.core.analysis.analyse import analyse
from bot.core.analysis.context import Context
from bot.core.source.tree import Tree
from bot.core.tools.programs import HELM, KUSTOMIZE, executable
from scripts.api_server import KUBERNETES_VERSION, ApiServer, running_api_server


@dataclass(frozen=True)
class Scenario:
    name: str
    template: str
    values: str = "{}"
    release_name: str = "web"
    follows_revision: bool = False
    garbled: str = ""
    """Text that the cluster gets in place of a value, if preflux is right."""


@dataclass(frozen=True)
class Outcome:
    scenario: Scenario
    action: str
    complaint: str
    is_garbled: bool
    severity: str | None

    @property
    def cell(self) -> tuple[str, str | None]:
        return "fails" if self.complaint else "garbled" if self.is_garbled else "works", self.severity

    @property
    def agrees(self) -> bool:
        """A cluster may have the CRD already, so a kind that this one lacks is only a warning."""
        failure = "warning" if "no matches for kind" in self.complaint else "error"
        return self.cell in (("fails", failure), ("garbled", "warning"), ("works", None))

    def __str__(self) -> str:
        return f"{self.scenario.name}, {self.action}: preflux {self.severity}; {self.complaint[-200:] or self.cell[0]}"


def _map(metadata: str = "name: web", data: str = "") -> str:
    return f"---\napiVersion: v1\nkind: ConfigMap\nmetadata: {{{metadata}}}\ndata: {{{data}}}\n"


def _role(namespace: str) -> str:
    head = "---\napiVersion: rbac.authorization.k8s.io/v1\nkind: ClusterRole\n"
    return f"{head}metadata: {{name: '{{{{ .Release.Namespace }}}}', namespace: {namespace}}}\n"


_HOOK = "annotations: {helm.sh/hook: 'pre-install,pre-upgrade'}"
_CRD = """\
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: scrapes.example.com}
spec:
  group: example.com
  scope: Namespaced
  names: {kind: Scrape, plural: scrapes}
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]
---
{apiVersion: example.com/v1, kind: Scrape, metadata: {name: web}}
"""
_PRINTS = _map(data="it: {{ .Values.tag | quote }} ")
_LABEL = "name: web, labels: {version: '{{ .Chart.Version %s}}'}"
SCENARIOS = (
    Scenario("an object twice", _map() + _map()),
    Scenario("one name in two namespaces", _map() + _map("name: '{{ .Release.Namespace }}', namespace: default")),
    Scenario("a cluster's object in two namespaces", _role("a") + _role("b")),
    Scenario("a key twice", _map(data="a: b, a: c")),
    Scenario("a number as a key", _map(data="53: a")),
    Scenario("a quoted number as a key", _map(data="'53': a")),
    Scenario("a document with no kind", _map() + "---\ntype: Opaque\n"),
    Scenario("a document of comments", _map() + "---\n# nothing\n"),
    Scenario("an object with no name", _map("labels: {a: b}")),
    Scenario("a hook", _map() + _map(f"name: hook, {_HOOK}")),
    Scenario("a hook with an object's name", _map() + _map(f"name: web, {_HOOK}")),
    Scenario("a hook with a generated name", _map() + _map(f"generateName: web-, {_HOOK}")),
    Scenario("a test with a key twice", _map() + _map("name: t, annotations: {helm.sh/hook: test}", "a: b, a: c")),
    Scenario("a version in a label", _map(_LABEL % "")),
    Scenario("a revision in a label", _map(_LABEL % ""), follows_revision=True),
    Scenario("a revision without its plus", _map(_LABEL % '| replace "+" "_"'), follows_revision=True),
    Scenario("a long revision", _map(_LABEL % f'| replace "+" "_" | print "{"a" * 50}"'), follows_revision=True),
    Scenario("an underscore in the release's name", _map(), release_name="web_app"),
    Scenario("a dot in the release's name", _map(), release_name="web.app"),
    Scenario("a CRD and its resource", _CRD),
    Scenario("a tag that loses a zero", _PRINTS, "{tag: 2.10}", garbled='"2.1"'),
    Scenario("a tag in quotes", _PRINTS, "{tag: '2.10'}", garbled='"2.1"'),
    Scenario("a large number", _PRINTS, "{tag: 20240101}", garbled="2.0240101e+07"),
    Scenario("a mapping as text", _PRINTS, "{tag: {a: b}}", garbled="map[a:b]"),
)
_COLUMNS = {
    "Fails: error": ("fails", "error"),
    "Fails: warning": ("fails", "warning"),
    "Fails: missed": ("fails", None),
    "Garbled: warning": ("garbled", "warning"),
    "Garbled: missed": ("garbled", None),
    "Works: silent": ("works", None),
    "Works: warning": ("works", "warning"),
    "False errors": ("works", "error"),
}
_PLUGIN = {
    "plugin.yaml": "{apiVersion: v1, type: postrenderer/v1, name: labels, version: 1.0.0, runtime: subprocess, "
    "runtimeConfig: {platformCommand: [{command: sh, args: ['${HELM_PLUGIN_DIR}/run']}]}}",
    "run": 'cd "$HELM_PLUGIN_DIR" && cat > output.yaml && "$KUSTOMIZE" build',
    "kustomization.yaml": "{resources: [output.yaml], labels: [{pairs: {helm.toolkit.fluxcd.io/name: web}}]}",
}
_SYNC = """\
apiVersion: source.toolkit.fluxcd.io/v1
kind: GitRepository
metadata: {name: flux-system, namespace: flux-system}
spec: {interval: 1m, url: "ssh://git@example.com/team/fleet", ref: {branch: main}}
---
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata: {name: flux-system, namespace: flux-system}
spec: {interval: 10m, path: ./cluster, prune: true, sourceRef: {kind: GitRepository, name: flux-system}}
"""
_RELEASE = """\
apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata: {{name: web, namespace: default}}
spec:
  interval: 10m
  releaseName: {0.release_name}
  values: {0.values}
  chart:
    spec:
      chart: chart
      reconcileStrategy: {1}
      sourceRef: {{kind: GitRepository, name: flux-system, namespace: flux-system}}
"""
_HEALTHY = Scenario("healthy", _map())


def outcomes() -> list[Outcome]:
    """Each scenario as a first install, and as an upgrade of a healthy release that has the same name."""
    trials = [(each, "install") for each in SCENARIOS]
    trials += [(each, "upgrade") for each in SCENARIOS if each.release_name == _HEALTHY.release_name]
    with running_api_server() as server, tempfile.TemporaryDirectory() as directory:
        home = Path(directory)
        server.write_kubeconfig(home / "kubeconfig")
        _write(home / "plugins/labels", _PLUGIN)
        truths = [_truth(server, home, f"trial-{number}", *each) for number, each in enumerate(trials)]
    return [Outcome(*trial, *truth, _severity(*trial)) for trial, truth in zip(trials, truths, strict=True)]


def table(found: Sequence[Outcome]) -> str:
    cells = {action: [each.cell for each in found if each.action == action] for action in ("install", "upgrade")}
    return count_table(("Action", "Charts"), _COLUMNS, cells)


def _truth(server: ApiServer, home: Path, namespace: str, scenario: Scenario, action: str) -> tuple[str, bool]:
    def helm(release: Scenario, version: str) -> str:
        _write(home, _chart(release, version) | {"values.yaml": release.values})
        command = [executable(HELM), "upgrade", "--install", release.release_name, "./chart", "--values=values.yaml"]
        command += ["--post-renderer=labels", f"--namespace={namespace}", "--create-namespace"]
        environment = {"HOME": str(home), "KUBECONFIG": "kubeconfig", "HELM_PLUGINS": f"{home}/plugins"}
        environment |= {"PATH": os.defpath, "KUSTOMIZE": str(executable(KUSTOMIZE))}
        done = subprocess.run(command, cwd=home, env=environment, capture_output=True, text=True, check=False)
        return " ".join(done.stderr.split()) if done.returncode else ""

    if action == "upgrade" and (complaint := helm(_HEALTHY, "1.0.0")):
        raise RuntimeError(f"helm does not install a healthy chart: {complaint}")
    complaint = helm(scenario, "1.1.0+0a1b2c3d4e5f" if scenario.follows_revision else "1.1.0")
    data = [each.get("data") for each in server.get(f"/api/v1/namespaces/{namespace}/configmaps")["items"]]
    return complaint, bool(scenario.garbled) and scenario.garbled in json.dumps(data)


def _severity(scenario: Scenario, action: str) -> str | None:
    base = _repository(_HEALTHY, "1.0.0") if action == "upgrade" else None
    findings = analyse(_repository(scenario, "1.1.0"), base, Context()).findings
    return min((each.severity for each in findings), default=None)


def _repository(scenario: Scenario, version: str) -> Tree:
    kubernetes = KUBERNETES_VERSION.rpartition(".")[0]
    files = _chart(scenario, version) | {
        ".preflux.yaml": f"versions: {{flux: '2.9', kubernetes: '{kubernetes}'}}",
        "cluster/flux-system/gotk-sync.yaml": _SYNC,
        "cluster/web.yaml": _RELEASE.format(scenario, "Revision" if scenario.follows_revision else "ChartVersion"),
    }
    return Tree.of({name: text.encode() for name, text in files.items()})


def _chart(scenario: Scenario, version: str) -> dict[str, str]:
    metadata = f"apiVersion: v2\nname: web\nversion: {version}\n"
    return {"chart/Chart.yaml": metadata, "chart/templates/all.yaml": scenario.template}


def _write(root: Path, files: dict[str, str]) -> None:
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
