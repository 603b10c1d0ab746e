"""Open pull requests hold the fingerprints of released builds. If one changes, its comment is posted a second time.

fingerprints.json has what the build at 526a00c gave for each change below. Never regenerate it.
"""

import json
from pathlib import Path

import pytest

from tests.charts.releases import config, local
from tests.repos import check, cluster, deployment, flux_kustomization, manifest
from tests.rules.changes.pieces import ACCOUNT, claim
from tests.rules.references.manifests import kustomizations, listed, release, source

RELEASED = json.loads(Path(__file__).with_name("fingerprints.json").read_text(encoding="utf-8"))
BASE = cluster() | {"apps/account.yaml": ACCOUNT}
TWO_CLUSTERS = BASE | cluster("staging")
INTEGER = {"values.schema.json": '{"properties": {"a": {"type": "integer"}, "b": {"type": "integer"}}}'}
CHART_WITH_BAD_NAME = {"templates/config.yaml": manifest("ConfigMap", "not_valid")}
PATCHED = "patches:\n  - target: {kind: Deployment}\n    patch: '[{op: replace, path: %s, value: two}]'\n"


def documents(*texts):
    return "---\n".join(texts)


def added(text, base=BASE):
    return base, {"apps/a.yaml": text}


def built(kustomization):
    base = BASE | {"apps/kustomization.yaml": listed("web.yaml"), "apps/web.yaml": deployment()}
    return base, {"apps/kustomization.yaml": kustomization}


CHANGES = {
    "syntax": added("a: b\n  c: d\n"),
    "two syntax errors in one file": added(documents("a: b\n  c: d\n", ACCOUNT.replace("web", "ok"), "e: [\n")),
    "conflict": added(manifest("ConfigMap", "c", body="<<<<<<< HEAD\ndata: {}\n=======\n>>>>>>> main\n")),
    "repeated keys": added(manifest("ConfigMap", "c", body="data:\n  a: b\n  a: c\n  d: e\n  d: f\n")),
    "no manifest": added("replicas: 2\n"),
    "repeated object": added(ACCOUNT),
    "missing files": built(listed("web.yaml", "gone.yaml", "lost.yaml")),
    "failed patch": built(listed("web.yaml") + PATCHED % "/spec/absent/field"),
    "field that a patch sets": built(listed("web.yaml") + PATCHED.replace("replace", "add") % "/spec/paused"),
    "deprecated field": built(listed("web.yaml") + "commonLabels: {team: a}\n"),
    "missing path": (BASE, {"clusters/prod/more.yaml": flux_kustomization("more", "./nowhere")}),
    "namespaces in one file": added(documents(*(manifest("ConfigMap", name, None) for name in "abc"))),
    "namespace on two clusters": added(manifest("ConfigMap", "c", None), TWO_CLUSTERS),
    "name": added(manifest("ConfigMap", "not_valid")),
    "generated name": built(listed("web.yaml") + "configMapGenerator: [{name: c, literals: [a=b]}]\n"),
    "fields of one object": added(deployment(container="imagePulPolicy: Always\nports: [{containerPort: http}]")),
    "refused values": added(deployment(container="volumeMounts: [{name: gone, mountPath: /a}]", pod="dnsPolicy: X")),
    "label": added(manifest("ConfigMap", "c", body="  labels: {team: not valid}\n")),
    "removed API": added(manifest("Ingress", "web", api_version="extensions/v1beta1")),
    "undefined namespace": added(documents(manifest("Namespace", "shop", None), manifest("ConfigMap", "c", "shopp"))),
    "variable": added(
        manifest("ConfigMap", "c", body="data:\n  a: x${DOMAN}\n"),
        BASE | cluster(spec="postBuild: {substitute: {DOMAIN: example.com}}"),
    ),
    "chart values": (local(chart=INTEGER), local("values:\n  a: one\n  b: two", INTEGER)),
    "chart template": (local(chart=config("a: b")), local(chart=config('a: {{ required "set a" .Values.a }}'))),
    "chart object": (BASE, local(chart=CHART_WITH_BAD_NAME)),
    "chart version": (BASE, local(chart=config("a: b")) | {"charts/web/Chart.yaml": None}),
    "source": added(documents(source(), release(source="{kind: HelmRepository, name: chart}"))),
    "dependencies": (kustomizations(one="", two=""), kustomizations(one="dependsOn: [{name: twoo}]", two="")),
    "cycle": (
        kustomizations(one="", two=""),
        kustomizations(one="dependsOn: [{name: two}]", two="dependsOn: [{name: one}]"),
    ),
    "two owners": (BASE, {"clusters/prod/again.yaml": flux_kustomization("again")}),
    "undeployed": (built("")[0], {"apps/job.yaml": deployment("job")}),
    "deleted claims": (BASE | {"apps/a.yaml": documents(claim("one"), claim("two"))}, {"apps/a.yaml": None}),
    "shrunk claim": added(claim(size="1Gi"), BASE | {"apps/a.yaml": claim()}),
    "immutable": added(deployment().replace("app: web", "app: new"), BASE | {"apps/a.yaml": deployment()}),
    "settings": (BASE, {".preflux.yaml": "entires: []\n"}),
}


@pytest.mark.parametrize("name", CHANGES)
def test_a_finding_keeps_its_released_fingerprint(name):
    base, edits = CHANGES[name]
    findings = check(base | edits, base).findings

    assert {each.fingerprint: f"{each.rule} {each.path}:{each.line}" for each in findings} == RELEASED[name]
