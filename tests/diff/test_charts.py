"""What charts render is part of the diff, and of `preflux build`."""

from base64 import b64encode

import pytest

from bot.core.commands.build import render
from bot.report.markdown.summary import summary
from tests.diff.shown import actions, changes, shown
from tests.repos import check, cluster, manifest, tree

LABELS = """\
  labels:
    helm.sh/chart: web-{{ .Chart.Version }}
    app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
"""
POD = """\
  annotations:
    checksum/token: {{ include (print $.Template.BasePath "/token.yaml") . | sha256sum }}
    checksum/settings: {{ include (print $.Template.BasePath "/settings.yaml") . | sha256sum }}
spec:
  containers:
    - name: main
      image: example.com/web:{{ .Chart.AppVersion }}
      args: [{{ .Values.argument | quote }}]
"""
DEFINITION = """\
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: as.a.example}
spec:
  group: a.example
  scope: Cluster
  names: {kind: A, plural: as}
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]
"""


def version(number):
    return {"chart/Chart.yaml": f"apiVersion: v2\nname: web\nversion: {number}\nappVersion: v{number}\n"}


def template(kind, name, body):
    return {f"chart/templates/{name}.yaml": manifest(kind, name, None, LABELS + body)}


def release(spec=""):
    source = "{kind: GitRepository, name: flux-system, namespace: flux-system}"
    body = f"spec:\n  interval: 1h\n  chart: {{spec: {{chart: ./chart, sourceRef: {source}}}}}\n  {spec}\n"
    return {"apps/web.yaml": manifest("HelmRelease", "web", body=body, api_version="helm.toolkit.fluxcd.io/v2")}


BASE = (
    cluster()
    | release()
    | version("1.0.0")
    | {"chart/values.yaml": "level: info\nargument: serve\npassword: ''\n"}
    | template("Pod", "web", POD)
    | template("ConfigMap", "settings", "data: {level: {{ .Values.level | quote }}}\n")
    | template("Secret", "token", "data: {token: {{ randAlphaNum 16 | b64enc }}}\n")
    | template("Secret", "login", 'data: {url: {{ print "db://me:" .Values.password | b64enc }}}\n')
)


def test_a_new_version_shows_its_image_and_not_its_labels_or_random_values():
    assert shown(BASE, version("1.1.0")) == (
        """\
versions:
  - chart `./chart`: `1.0.0` → `1.1.0`
  - image `example.com/web`: `v1.0.0` → `v1.1.0`

changed Pod `default/web` of HelmRelease `default/web`
@@ spec.containers[main] @@
- image: example.com/web:v1.0.0
+ image: example.com/web:v1.1.0

3 more objects of charts: only version labels or checksums change.

1 object changed on `clusters/prod`."""
    )


def test_a_value_shows_where_it_is_written_and_then_where_it_lands():
    found = changes(BASE, release("values: {level: debug}"))
    assert [each.subjects[0].kind for each in found.objects] == ["HelmRelease", "ConfigMap"]


def test_a_chart_that_does_not_render_removes_nothing():
    edits = template("Pod", "web", '{{ fail "no" }}')
    assert actions(BASE, edits) == actions(BASE | edits, BASE) == []
    assert "the chart of HelmRelease `default/web` was not rendered" in shown(BASE, edits)


def test_a_removed_release_takes_its_objects():
    assert "removed Pod default/web" in actions(
        BASE | {"apps/a.yaml": manifest("ConfigMap", "a")}, {"apps/web.yaml": None}
    )


def test_helm_leaves_what_is_to_be_kept_and_all_of_a_suspended_release():
    kept = template("ConfigMap", "kept", "  annotations: {helm.sh/resource-policy: keep}\n")
    base, edits = BASE | kept | {"apps/a.yaml": manifest("ConfigMap", "a")}, {"apps/web.yaml": None}
    assert [each for each in actions(base, edits) if "removed" not in each] == ["orphaned ConfigMap default/kept"]
    assert actions(base, dict.fromkeys(kept)) == ["orphaned ConfigMap default/kept"]
    suspended = actions(base | release("suspend: true"), edits)
    assert [each for each in suspended if "orphaned" not in each] == ["removed HelmRelease default/web"]


def test_unknown_values_remove_nothing():
    base = BASE | {
        "chart/templates/more.yaml": "{{ if .Values.more }}\n" + manifest("ConfigMap", "more") + "{{ end }}\n"
    }
    edits = release("valuesFrom: [{kind: Secret, name: elsewhere}]")
    assert actions(base | release("values: {more: true}"), edits) == ["changed HelmRelease default/web"]


@pytest.mark.parametrize(("policy", "expected"), [("CreateReplace", 1), ("Create", 0)])
def test_a_definition_in_crds_changes_only_if_it_is_replaced(policy, expected):
    base = BASE | release(f"upgrade: {{crds: {policy}}}") | {"chart/crds/a.yaml": DEFINITION}
    assert len(actions(base, {"chart/crds/a.yaml": DEFINITION.replace("plural", "singular: a, plural")})) == expected


def written_inline(value):
    return release(f"values: {{password: {value}, argument: --pass={value}}}")


def held_in(kind):
    def files(value):
        text = f"{{password: {value}, argument: --pass={value}}}" if kind == "ConfigMap" else f"{{argument: {value}}}"
        body = f"{'data' if kind == 'ConfigMap' else 'stringData'}: {{values.yaml: '{text}'}}\n"
        return release(f"valuesFrom: [{{kind: {kind}, name: v}}]") | {"apps/v.yaml": manifest(kind, "v", body=body)}

    return files


@pytest.mark.parametrize("files", [written_inline, held_in("ConfigMap"), held_in("Secret")])
def test_a_value_that_comes_from_a_secret_or_ends_in_one_is_masked(files):
    found, built = changes(BASE | files("hunter2a"), files("hunter2b")), render(tree(BASE | files("hunter2b")))
    assert "Pod" in repr(found)
    assert [each.release for each in built.manifests if "kind: Pod" in each.yaml] == ["default/web"]
    assert "hunter2" not in repr((found, built))
    assert b64encode(b"db://me:hunter2").decode() not in repr((found, built))


def test_a_value_from_a_secret_is_masked_in_a_finding():
    named = {"chart/templates/named.yaml": manifest("ConfigMap", "x-{{ .Values.argument }}")}
    report = check(BASE | held_in("Secret")("hunter2_x") | named)
    assert report.findings
    assert "hunter2" not in repr(report)


def test_an_edit_to_a_chart_that_renders_on_neither_side_is_not_passed_over():
    base = BASE | template("Pod", "web", '{{ fail "no" }}')
    assert "was not rendered" in shown(base, template("ConfigMap", "settings", ""))


def test_build_says_why_a_charts_objects_are_missing():
    built = render(tree(BASE | template("Pod", "web", '{{ fail "no" }}')))
    assert ([each.rule for each in built.failures], len(built.unchecked)) == (["chart-failed"], 1)


def test_a_summary_names_an_unrendered_chart_once():
    source = manifest(
        "HelmRepository", "far", body="spec: {url: 'https://example.com'}\n", api_version="source.toolkit.fluxcd.io/v1"
    )
    spec = "spec: {interval: 1h, chart: {spec: {chart: db, version: V, sourceRef: {kind: HelmRepository, name: far}}}}"
    far = manifest("HelmRelease", "db", body=spec, api_version="helm.toolkit.fluxcd.io/v2")
    base = cluster() | {"apps/source.yaml": source, "apps/db.yaml": far.replace("V,", "1.0.0,")}
    edits = {"apps/db.yaml": far.replace("V,", "2.0.0,")}
    bumped, removed = (summary(check(base | each, base)) for each in (edits, {"apps/db.yaml": None}))
    assert bumped.count("not rendered") == 1
    assert "Not compared" not in bumped
    assert "the chart of HelmRelease `default/db` was not rendered" in removed
    assert "the chart of HelmRelease `default/db` was not rendered" in shown(base, edits)
