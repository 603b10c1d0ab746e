import json

import pytest

from tests.hosts import hosts  # noqa: F401
from tests.repos import check, cluster, manifest, places

CATALOG = "{{.Group}}/{{ .ResourceKind }}_{{.ResourceAPIVersion}}.json"
SPEC = {
    "type": "object",
    "additionalProperties": False,
    "required": ["size"],
    "x-kubernetes-validations": [{"rule": "self.size < 10"}],
    "properties": {
        "size": {"type": "integer"},
        "port": {"oneOf": [{"type": "string"}, {"type": "integer"}]},
        "note": {"type": ["string", "null"]},
        "linked": {"$ref": "other.json"},
        "free": {
            "type": "object",
            "properties": {"a": {"type": "string"}},
            "additionalProperties": False,
            "x-kubernetes-preserve-unknown-fields": True,
        },
    },
}
SCHEMA = json.dumps({"properties": {"spec": SPEC}})


def repository(*locations, spec="size: 1", files=None):
    return {
        **cluster(),
        ".preflux.yaml": f"schemas: {json.dumps(locations)}\n",
        "schemas/example.com/widget_v1.json": SCHEMA,
        "apps/widget.yaml": manifest("Widget", "a", None, f"spec: {{{spec}}}\n", "example.com/v1"),
        **(files or {}),
    }


def unchecked(report):
    return [str(each.reason) for each in report.unchecked]


@pytest.mark.parametrize(
    ("spec", "expected"),
    [
        ("size: 1, port: http, note: null, linked: [1], free: {b: 1}", []),
        ("size: 1, port: 80", []),
        ("size: big", ["warning invalid-field"]),
        ("size: 1, note: [a]", ["warning invalid-field"]),
        ("size: 11", ["warning invalid-field"]),
        ("port: 1", ["warning invalid-field"]),
        ("size: 1, prot: 1", ["warning unknown-field"]),
    ],
)
def test_a_located_schema_warns_and_proves_no_error(spec, expected):
    report = check(repository(f"./schemas/{CATALOG}", spec=spec))
    assert places(report.findings) == [f"{each} apps/widget.yaml:5" for each in expected]
    assert unchecked(report) == []


def test_it_says_nothing_of_other_versions_and_kinds():
    others = {
        "apps/next.yaml": manifest("Widget", "b", body="spec: {size: big}\n", api_version="example.com/v2"),
        "apps/near.yaml": manifest("Widgets", "c", api_version="example.com/v1"),
    }
    report = check(repository("schemas", files=others))
    assert (places(report.findings), len(unchecked(report))) == ([], 2)


def test_the_first_location_with_the_kind_wins_and_a_crd_wins_over_all():
    loose = {"type": "object", "properties": {"spec": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}}
    files = {"first/master-standalone/widget-example-v1.json": "\ufeff" + json.dumps(loose)}
    assert not check(repository("default", "first/", "schemas", spec="size: big", files=files)).findings
    assert check(repository("schemas", "first/", spec="size: big", files=files)).findings
    versions = [{"name": "v1", "served": True, "storage": True, "schema": {"openAPIV3Schema": loose}}]
    spec = {"group": "example.com", "names": {"kind": "Widget", "plural": "widgets"}, "scope": "Cluster"}
    body = f"spec: {json.dumps(spec | {'versions': versions})}\n"
    crd = manifest("CustomResourceDefinition", "widgets.example.com", None, body, "apiextensions.k8s.io/v1")
    assert not check(repository("schemas", spec="size: big", files={"apps/crd.yaml": crd})).findings


def test_a_url_is_asked_only_for_kinds_without_a_schema(hosts):  # noqa: F811
    web = hosts.web()
    web.add_file("example.com/widget_v1.json", SCHEMA)
    files = repository(f"{web.url}/{CATALOG}".replace("://", "://me:hidden@"), spec="size: big")
    assert places(check(files, access=hosts.access()).findings) == ["warning invalid-field apps/widget.yaml:5"]
    assert [path for path, _ in web.requests] == ["/example.com/widget_v1.json"]
    assert any("offline" in reason for reason in unchecked(check(files)))
    web.stop()
    report = check(files, access=hosts.access())
    assert not report.findings
    assert f"schemas at `{web.url}/{CATALOG}` were not read: `{web.host}` cannot be reached" in unchecked(report)


@pytest.mark.parametrize(
    ("location", "words"),
    [
        ("schemas/{{.Kind}}.json", "`{{.Kind}}` is not one of kubeconform's fields"),
        ("schemas/{{.ResourceKind.json", "is not one of kubeconform's fields"),
        ("schemas/all.json", "every kind one schema"),
        ("shemas", "no such directory"),
        (f"../{CATALOG}", "no such directory"),
        (f"/schemas/{CATALOG}", "no such directory"),
        ("broken/{{.ResourceKind}}.json", "`broken/widget.json` is not the JSON schema"),
    ],
)
def test_a_location_that_cannot_be_read_is_listed(location, words):
    report = check(repository(location, files={"broken/widget.json": "<html>"}))
    assert not report.findings
    assert sum(words in reason for reason in unchecked(report)) == 1
