"""A fault that kustomize does not place still stands at its own line."""

import pytest

from tests.repos import deployment, found, manifest
from tests.shorthand import (
    HEADER,
    LISTING,
    RESOURCES,
    SETTINGS,
    errors,
    indented,
    variables,
    with_listing,
    with_manifest,
)


@pytest.mark.parametrize(
    ("files", "place"),
    [
        (with_manifest(deployment(container='args:\n  - "^\\/api\\/.*"')), "apps/d.yaml:17"),
        (with_manifest(deployment(container="command: [curl, http://a/health?full=1]")), "apps/d.yaml:16"),
        (with_manifest(SETTINGS.replace("name: c", "name: {{ .Release.Name }}")), "apps/d.yaml:4"),
        (
            with_manifest(manifest("ConfigMap", "c", body="  annotations:\n  - a: b\n")),
            ("apps/d.yaml:6", "apps/d.yaml:7"),
        ),
        (
            with_manifest(manifest("ConfigMap", "c", body="  annotations:\n    1: a\n  labels:\n    2: b\n")),
            ("apps/d.yaml:7", "apps/d.yaml:9"),
        ),
        (with_manifest(SETTINGS + "  x: .inf\n"), "apps/d.yaml:8"),
        (with_manifest(SETTINGS + "  ${a.b}: b\n", variables("X: a")), "apps/d.yaml:8"),
        (with_manifest(deployment().replace("- name: main", "-name: main")), "apps/d.yaml:14"),
        (with_manifest(deployment(container='command: ["sh", "run]\nargs:\n  - "*.a"')), "apps/d.yaml:16"),
        (with_listing(RESOURCES, {LISTING: HEADER.replace("kind: K", "kind: k") + RESOURCES}), f"{LISTING}:2"),
        (
            with_listing(
                RESOURCES
                + "patches:\n- target: {kind: Deployment}\n  patch: |\n    - op: ad\n      path: /a\n      value: b\n"
            ),
            f"{LISTING}:8",
        ),
        (
            with_manifest(SETTINGS, "patches:\n- patch: |\n" + indented(SETTINGS.replace("a: b", "9000: b"), 4)),
            "clusters/prod/apps.yaml:19",
        ),
        (
            with_listing(
                RESOURCES + "generators: [g.yaml]\n",
                {"apps/g.yaml": "apiVersion: viaduct.ai/v1\nkind: ksops\nmetadata: {name: x}\nfiles: [s.yaml]\n"},
            ),
            None,
        ),
    ],
    ids=[
        "slash-escape",
        "url-in-flow",
        "helm-name",
        "annotations-list",
        "annotation-key",
        "inf",
        "key-variable",
        "dash-space",
        "open-quote",
        "kind",
        "op",
        "flux-patch-key",
        "ksops",
    ],
)
def test_line(files, place):
    if place is None:  # the right line, but the wrong cause
        assert "missing-file" not in found(files)[0]
    else:
        assert errors(files)[0] in ((place,) if isinstance(place, str) else place)


def test_a_subject_with_no_name():
    body = "roleRef: {kind: Role, name: r}\nsubjects:\n  - kind: ServiceAccount\n    namespace: default\n"
    files = with_manifest(manifest("RoleBinding", "b", body=body, api_version="rbac.authorization.k8s.io/v1"))
    assert errors(files | {"apps/a.yaml": manifest("ServiceAccount", "a")}) == ["apps/d.yaml:8"]


@pytest.mark.parametrize("part", [{"pod": "imagePullSecrets:\n  - registry"}, {"container": "env:\n  - DEBUG=true"}])
def test_text_where_kustomize_looks_for_a_mapping(part):
    assert errors(with_manifest(deployment(**part))) == ["apps/d.yaml:17"]
