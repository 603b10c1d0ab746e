import json

import pytest

from tests.repos import check, cluster, deployment, fixed, flux_kustomization, found, manifest
from tests.shorthand import indented


def repo(text, **options):
    return cluster(**options) | {"apps/web.yaml": text}


def source(line):
    """`line` is line 8."""
    body = f"spec:\n  url: https://example.com/charts\n  {line}\n"
    return manifest("HelmRepository", "charts", body=body, api_version="source.toolkit.fluxcd.io/v1")


def container(text):
    return deployment(container=text)


def settings(line):
    return manifest("ConfigMap", "settings", body=f"data:\n  {line}\n")


@pytest.mark.parametrize(
    ("make", "wrong", "right", "is_safe"),
    [
        (settings, "A: 1.10 # pinned", 'A: "1.10" # pinned', True),
        (settings, "A: &a True", 'A: &a "True"', True),
        (container, "stdin: yes", "stdin: true", True),
        (container, 'stdin: "false"', "stdin: false", True),
        (container, "ports: [{containerPort: '80'}]", "ports: [{containerPort: 80}]", True),
        (container, "imagePullPolicy: always", "imagePullPolicy: Always", True),
        (container, "imagePullPolicy: 'IfNotPresnt'", "imagePullPolicy: 'IfNotPresent'", False),
        (container, "resources: {limits: {memory: 2GB}}", "resources: {limits: {memory: 2G}}", False),
        (container, "resources: {limits: {memory: 64 MiB}}", "resources: {limits: {memory: 64Mi}}", False),
        (container, "args: --verbose", "args: [--verbose]", False),
        (container, "workingDir: [/srv]", "workingDir: /srv", False),
        (container, "env:\n  name: A\n  value: b", "env:\n- name: A\n  value: b", False),
        (container, "securityContext:\n  - runAsUser: 1", "securityContext:\n  runAsUser: 1", False),
        (container, "securityContext:\n- runAsUser: 1", "securityContext:\n  runAsUser: 1", False),
        (container, "resources:\n  - limits:\n      cpu: 1", "resources:\n  limits:\n    cpu: 1", False),
        (container, "args:\n    run", "args:\n  - run", False),
        (container, "env:\n  - name: A\n  - name: B\n  - name: A", "env:\n  - name: A\n  - name: B", True),
        (container, "env:\n  - {name: A, value: a}\n  - {name: A, value: b}", "env:\n  - {name: A, value: a}", False),
        (source, "interval: 1d", "interval: 24h", True),
        (source, 'interval: "1w2d30min"', 'interval: "216h30m"', True),
        (source, "interval: 5M", "interval: 5m", False),
        (source, "secretRef: login", "secretRef: {name: login}", False),
        (source, "type: default\n  secretRef:", "type: default", False),
    ],
)
def test_fixes(make, wrong, right, is_safe):
    files, meant = repo(make(wrong)), {"apps/web.yaml": make(right)}
    assert [each.split()[:2] for each in found(files)] == [["error", "invalid-field"]]
    assert fixed(files) == meant
    assert fixed(files, unsafe=False) == (meant if is_safe else {})


@pytest.mark.parametrize("text", [source("interval: 1month"), container("command: sh -c run")])
def test_no_fix_where_a_person_must_think(text):
    assert [(each.severity, each.fix) for each in check(repo(text)).findings] == [("error", None)]


def test_a_missing_prune_follows_its_neighbours():
    other = flux_kustomization("other").replace("prune: true", "prune: false").replace("./apps", "./other")
    files = cluster() | {"clusters/prod/other.yaml": other, "apps/a.yaml": settings("A: a"), "other/a.yaml": ""}
    files["clusters/prod/apps.yaml"] = flux_kustomization().replace("  prune: true\n", "")
    assert found(files) == ["error invalid-field clusters/prod/apps.yaml:6"]
    assert fixed(files) == {"clusters/prod/apps.yaml": flux_kustomization().replace("prune: true", "prune: false")}


def test_a_missing_interval_and_kind_are_supplied():
    files = repo(settings("A: a"))
    lacking = flux_kustomization(source="{name: flux-system}").replace("  interval: 10m\n", "")
    files["clusters/prod/apps.yaml"] = lacking
    meant = flux_kustomization(source="{name: flux-system, kind: GitRepository}")
    assert fixed(files) == {"clusters/prod/apps.yaml": meant}


def test_a_broken_cel_rule_stands_at_a_field_that_it_names():
    body = "spec:\n  interval: 1m\n  url: https://example.com/a\n  serviceAccountName: reader\n  timeout: 1m\n"
    files = repo(manifest("GitRepository", "a", body=body, api_version="source.toolkit.fluxcd.io/v1"))
    assert found(files) == ["error invalid-field apps/web.yaml:9"]


def test_a_number_among_the_labels_is_a_warning_with_a_fix():
    files = repo(manifest("ConfigMap", "a", body="  labels:\n    version: 2\n"))
    assert found(files) == ["warning invalid-field apps/web.yaml:7"]
    assert str(check(files).findings[0].impact).startswith("Flux will silently drop all the `labels` of ConfigMap `a`")
    assert fixed(files) == {"apps/web.yaml": manifest("ConfigMap", "a", body='  labels:\n    version: "2"\n')}


def test_a_secrets_value_is_not_quoted():
    (finding,) = check(repo(manifest("Secret", "a", body="stringData:\n  pin: 86753091\n"))).findings
    assert finding.fix
    assert "86753091" not in f"{finding.message} {finding.flux_says} {finding.fix.title}"


def test_only_decryption_could_rescue_a_number_in_a_secrets_data():
    secret = manifest("Secret", "a", body="data:\n  pin: 1234\n")
    assert found(repo(secret)) == ["error invalid-field apps/web.yaml:7"]
    assert found(repo(secret, spec="decryption: {provider: sops}")) == ["warning invalid-field apps/web.yaml:7"]


@pytest.mark.parametrize(
    ("wrong", "right"),
    [
        ("data:\n  user: root!\n  word: hunter-2\n", "stringData:\n  user: root!\n  word: hunter-2\n"),
        ("data:\n  word: hunter-2\n  user: YQ==\n", "data:\n  user: YQ==\nstringData:\n  word: hunter-2\n"),
    ],
)
def test_plain_text_in_a_secrets_data_becomes_string_data(wrong, right):
    files = repo(manifest("Secret", "a", body=wrong))
    assert fixed(files) == {"apps/web.yaml": manifest("Secret", "a", body=right)}
    assert "hunter" not in "".join(f"{each.message} {each.flux_says}" for each in check(files).findings)


@pytest.mark.parametrize(
    ("kind", "keywords", "body"),
    [
        ("Widget", {"minProperties": 4, "x-kubernetes-preserve-unknown-fields": True}, ""),
        ("Secret", {"properties": {"data": {"type": "string", "maxLength": 1}}}, "data: long\n"),
    ],
)
def test_a_custom_kind_may_constrain_its_top_level(kind, keywords, body):
    schema, plural = {"openAPIV3Schema": {"type": "object"} | keywords}, f"{kind.lower()}s"
    spec = {
        "group": "example.com",
        "names": {"kind": kind, "plural": plural},
        "scope": "Namespaced",
        "versions": [{"name": "v1", "served": True, "storage": True, "schema": schema}],
    }
    name, api_version = f"{plural}.example.com", "apiextensions.k8s.io/v1"
    crd = manifest("CustomResourceDefinition", name, None, f"spec: {json.dumps(spec)}\n", api_version)
    report = check(repo(manifest(kind, "a", body=body, api_version="example.com/v1")) | {"apps/crd.yaml": crd})
    assert [(each.severity, each.rule, each.path) for each in report.findings] == [
        ("error", "invalid-field", "apps/web.yaml")
    ]


@pytest.mark.parametrize("spec", ["{size: big}", "{colour: red}"])
def test_a_schema_in_doubt_gives_that_doubt_and_no_word_of_dropping(spec):
    schema = {"properties": {"spec": {"type": "object", "properties": {"size": {"type": "integer"}}}}}
    files = repo(manifest("Widget", "a", body=f"spec: {spec}\n", api_version="example.com/v1")) | {
        ".preflux.yaml": "schemas: ['{{.ResourceKind}}.json']\n",
        "widget.json": json.dumps(schema),
    }
    (finding,) = check(files).findings
    assert list(map(str, finding.notes)) == [
        "its schema is from a location that the settings name, and the cluster's CRD may differ"
    ]


RELEASE = manifest(
    "HelmRelease",
    "web",
    body="spec:\n  interval: 1h\n  chartRef: {kind: OCIRepository, name: web}\n",
    api_version="helm.toolkit.fluxcd.io/v2",
)
HEAD = RELEASE.partition("spec:")[0]


@pytest.mark.parametrize(
    "patch",
    [
        HEAD + "spec:\n  chart:\n    spec:  # HERE\n      version: 1.0.0\n",
        HEAD + "spec:\n  chart:\n    spec: {interval: 1h}  # HERE\n",
        HEAD + "spec:\n  chart:\n    spec: {}  # HERE\n",
        HEAD + "spec:\n  chart:\n    spec:  # HERE\n      valuesFiles: []\n",
        "- op: add\n  path: /spec/chart\n  value:\n    spec:  # HERE\n      version: 1.0.0\n",
        "- op: add\n  path: /spec/chart\n  value:\n    spec: {}  # HERE\n",
    ],
    ids=["version", "value-that-the-base-has", "empty", "empty-list", "json", "json-empty"],
)
@pytest.mark.parametrize("is_in_flux", [False, True])
def test_what_a_mapping_lacks_that_only_a_patch_brings_is_one_finding_at_the_patch(patch, is_in_flux):
    patches = "patches:\n  - target: {kind: HelmRelease}\n    patch: |\n" + indented(patch, 6)
    listing = "resources: [web.yaml]\n" + ("" if is_in_flux else patches)
    files = repo(RELEASE, spec=patches if is_in_flux else "") | {"apps/kustomization.yaml": listing}
    (finding,) = [each for each in check(files).findings if each.rule == "invalid-field"]
    assert "HERE" in files[finding.path].splitlines()[finding.line - 1]
    assert str(finding.message).endswith("fields `spec.chart.spec.chart` and `spec.chart.spec.sourceRef`")


def test_missing_fields_with_evident_values_each_get_their_fix():
    child = flux_kustomization("child", "./child").replace("  interval: 10m\n", "").replace("  prune: true\n", "")
    text = fixed(repo(child) | {"child/a.yaml": manifest("ConfigMap", "a")})["apps/web.yaml"]
    assert "interval: 10m" in text
    assert "prune: true" in text
