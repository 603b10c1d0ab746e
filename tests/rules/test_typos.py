"""Small slips get their fix."""

import pytest

from tests.repos import deployment, fixed, manifest
from tests.shorthand import (
    HEADER,
    LISTING,
    PATCH,
    RBAC,
    RESOURCES,
    SETTINGS,
    errors,
    indented,
    variables,
    with_listing,
    with_manifest,
)


def ingress(host):
    return manifest(
        "Ingress",
        "i",
        body=f"spec:\n  tls:\n    - hosts:\n        - {host}\n  rules:\n    - host: {host}\n",
        api_version="networking.k8s.io/v1",
    )


def role(rest):
    return manifest("ClusterRole", "r", None, f'rules:\n  - apiGroups: [""]\n{rest}', RBAC)


@pytest.mark.parametrize(
    ("bad", "good"),
    [
        (ingress("*.a.com"), ingress('"*.a.com"')),
        (
            role("    resources:\n      - *\n    verbs:\n      - *\n"),
            role('    resources:\n      - "*"\n    verbs:\n      - "*"\n'),
        ),
        (SETTINGS + '  x: "^\\d+"\n  z: "^\\w+"\n', SETTINGS + "  x: '^\\d+'\n  z: '^\\w+'\n"),
    ],
    ids=["hosts", "rbac", "escapes"],
)
def test_two_slips_in_one_document(bad, good):
    assert fixed(with_manifest(bad)) == {"apps/d.yaml": good}


def test_two_unescaped_slashes_in_one_patch():
    ops = "".join(f"    - op: add\n      path: /metadata/annotations/a.io/{n}\n      value: x\n" for n in "bc")
    text = RESOURCES + "patches:\n- target: {kind: Deployment}\n  patch: |\n" + ops
    assert fixed(with_listing(text)) == {LISTING: HEADER + text.replace("a.io/", "a.io~1")}


@pytest.mark.parametrize(
    ("bad", "good"),
    [
        (">=1.0.0 <2.0.0", '">=1.0.0 <2.0.0"'),
        ("{{ .Release.Name }}", '"{{ .Release.Name }}"'),
        ("{{ $labels.instance }} is down", '"{{ $labels.instance }} is down"'),
        ("[prod] web server", '"[prod] web server"'),
        ('"C:\\Users\\app"', "'C:\\Users\\app'"),
        ('"^\\/api"', "'^\\/api'"),
    ],
)
def test_value_that_needs_quotes(bad, good):
    assert fixed(with_manifest(f"{SETTINGS}  x: {bad}\n")) == {"apps/d.yaml": f"{SETTINGS}  x: {good}\n"}


@pytest.mark.parametrize(
    ("bad", "good"),
    [
        (role("    resources: [pods]\n    verbs: [*]\n"), role('    resources: [pods]\n    verbs: ["*"]\n')),
        (deployment(container='args: ["grep", "\\d+"]'), deployment(container="args: [\"grep\", '\\d+']")),
        (deployment(container="args: [${X}]"), deployment(container='args: ["${X}"]')),
        (deployment(container='args: ["a", "b"'), deployment(container='args: ["a", "b"]')),
        (deployment().replace("- name: main", "-name: main"), deployment()),
        (" " + SETTINGS, SETTINGS),
        *(
            (SETTINGS + mark + manifest("Secret", "s"), SETTINGS + "---\n" + manifest("Secret", "s"))
            for mark in ("----\n", " ---\n", "---")
        ),
    ],
    ids=[
        "flow-star",
        "flow-escape",
        "flow-variable",
        "bracket",
        "dash-space",
        "first-line",
        "four-dashes",
        "indented-separator",
        "joined-separator",
    ],
)
def test_other_one_line_slips(bad, good):
    assert fixed(with_manifest(bad)) == {"apps/d.yaml": good}


def test_missing_namespace_of_a_patched_object():
    account = manifest("ServiceAccount", "s", None)
    files = with_listing("resources: [d.yaml, s.yaml]\npatches: [{path: p.yaml}]\n")
    files |= {"apps/d.yaml": deployment(namespace="shop"), "apps/s.yaml": account}
    files |= {"apps/p.yaml": account + "automountServiceAccountToken: false\n"}
    assert errors(files | fixed(files)) == []


def test_rename_of_a_patched_object():
    bad = SETTINGS.replace("name: c", "name: a_b")
    files = with_manifest(bad) | {
        LISTING: HEADER + RESOURCES + "patches: [{path: p.yaml}]\n",
        "apps/p.yaml": bad.replace("a: b", "x: z"),
    }
    assert errors(files | fixed(files)) == []


@pytest.mark.parametrize(
    "files",
    [
        with_manifest(ingress("a.${EVN}"), variables("ENV: prod")),
        with_manifest(deployment(container="args:\n  - --name=${POD_NAME}"), variables("X: a"), "2.9.0"),
        with_listing(
            "configMapGenerator:\n  - name: g\n    namespace: default\n    literals:\n      - PORT=${X}\n",
            None,
            variables('X: "80"'),
        ),
    ],
    ids=["short-name", "one-word-argument", "literal"],
)
def test_variable_fault_has_a_fix(files):
    assert errors(files | fixed(files)) == []


@pytest.mark.parametrize(
    ("bad", "good"),
    [
        ("resources:\n  d.yaml\n", RESOURCES),
        ("resources:\n  -d.yaml\n", RESOURCES),
        (
            RESOURCES + "patches:\n  - |-\n" + indented(PATCH, 6),
            RESOURCES + "patches:\n  - patch: |-\n" + indented(PATCH, 6),
        ),
        (RESOURCES + "commonLabels: {a: b}\n", None),
    ],
    ids=["no-dash", "no-space", "bare-inline-patch", "flow-common-labels"],
)
def test_kustomization_fix(bad, good):
    result = fixed(with_listing(bad))
    assert result == {LISTING: HEADER + good} if good else result


def test_bad_name_is_one_finding():
    files = with_manifest(deployment(pod="serviceAccountName: a_b")) | {
        "apps/s.yaml": manifest("ServiceAccount", "a_b")
    }
    assert errors(files) == ["apps/s.yaml:4"]
