"""The `force` annotation of a ResourceSet covers all that it makes."""

import pytest

from tests.repos import cluster, found, manifest

BINDING = """\
spec:
  resources:
    - apiVersion: rbac.authorization.k8s.io/v1
      kind: RoleBinding
      metadata: {name: team, namespace: default}
      roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: ROLE}
"""


def repository(role, annotation):
    body = f"  annotations: {{{annotation}}}\n" + BINDING.replace("ROLE", role)
    return cluster() | {
        "apps/set.yaml": manifest("ResourceSet", "s", body=body, api_version="fluxcd.controlplane.io/v1")
    }


@pytest.mark.parametrize(
    ("was", "now", "severity"),
    [
        ("", "fluxcd.controlplane.io/force: Enabled", "warning"),
        ("fluxcd.controlplane.io/force: enabled", "", "error"),
        ("", "kustomize.toolkit.fluxcd.io/force: enabled", "error"),
    ],
)
def test_only_the_operators_annotation_in_the_head_counts(was, now, severity):
    assert found(repository("edit", now), repository("view", was)) == [f"{severity} immutable-field apps/set.yaml:12"]
