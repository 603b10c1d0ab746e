"""Every key that the docs of the build at 526a00c showed. The expected results are what that build gave."""

import json

from tests.repos import check, cluster, manifest, places

SETTINGS = """\
rules:
  deprecated-field: "off"
entries:
  - clusters/prod
  - clusters/staging
versions:
  flux: "2.8"
  kubernetes: "1.34"
variables:
  REGION: eu-north-1
  TOKEN:
schemas:
  - ./schemas
advisory: true
branches: [release]
clusters:
  clusters/staging:
    versions: {flux: "2.9"}
    variables: {REGION: not_valid}
"""
IGNORED = "n  # preflux: ignore[missing-namespace] an admission webhook adds it"
WIDGET = {"type": "object", "properties": {"spec": {"type": "object", "properties": {"size": {"type": "integer"}}}}}
FILES = {
    ".preflux.yaml": SETTINGS,
    "schemas/example.com/widget_v1.json": json.dumps(WIDGET),
    "apps/kustomization.yaml": "commonLabels: {a: b}\nresources: [c.yaml, n.yaml, w.yaml]\n",
    "apps/c.yaml": manifest("ConfigMap", "c-${REGION}", body="data:\n  token: x${TOKEN}\n"),
    "apps/n.yaml": manifest("ConfigMap", IGNORED, None),
    "apps/w.yaml": manifest("Widget", "w", body="spec: {size: big}\n", api_version="example.com/v1"),
}
for name in ("prod", "staging", "unlisted"):
    FILES |= cluster(name, spec="postBuild: {substitute: {A: b}}")


def test_each_key_keeps_its_meaning():
    report = check(FILES)
    assert places(report.findings) == ["error invalid-name apps/c.yaml:4", "warning invalid-field apps/w.yaml:6"]
    assert [list(each.clusters) for each in report.findings] == [
        ["clusters/staging"],
        ["clusters/prod", "clusters/staging"],
    ]
    assert len(report.ignored) == 1
    assert check(FILES | {"NOTES.md": "Notes\n"}, FILES).is_advisory  # only a base can make a check advisory
