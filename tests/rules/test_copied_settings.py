"""What a fix or an example copies from a Flux Kustomization keeps its variables."""

import pytest

from tests.repos import check, cluster, fixed, flux_kustomization, manifest

APPS, SYNC = "clusters/prod/apps.yaml", "clusters/prod/flux-system/gotk-sync.yaml"
ROOT = {SYNC: cluster()[SYNC] + "  postBuild: {substituteFrom: [{kind: Secret, name: vars}]}\n"}
SEALED = "ENC[AES256_GCM,data:c2VjcmV0,iv:AAAA,tag:AAAA,type:str]"


@pytest.mark.parametrize(
    ("setting", "needs_it"),
    [
        ("postBuild:\n  substitute:\n    KEY: ${TOKEN}", manifest("ConfigMap", "a", body="data: {a: '${KEY}'}")),
        (
            "decryption:\n  provider: sops\n  secretRef:\n    name: ${TOKEN}",
            manifest("Secret", "a", body=f"data:\n  a: {SEALED}\nsops:\n  mac: {SEALED}\n"),
        ),
    ],
)
def test_a_fix_does_not_write_out_a_secrets_value(setting, needs_it):
    files = cluster() | ROOT
    files["clusters/prod/vars.yaml"] = manifest("Secret", "vars", "flux-system", "stringData: {TOKEN: hunter2}")
    files["clusters/prod/edge.yaml"] = flux_kustomization("edge", "./edge", setting)
    files |= {"edge/kustomization.yaml": "resources: []", "apps/a.yaml": needs_it}

    assert fixed(files) == {APPS: flux_kustomization(spec=setting)}


def test_the_replacement_of_a_remote_base_names_a_variable_that_is_made_outside_git():
    files = cluster(spec="targetNamespace: ${TEAM}") | ROOT
    (finding,) = check(files | {"apps/kustomization.yaml": "resources: [github.com/team/operator]"}).findings

    assert "  targetNamespace: ${TEAM}\n" in finding.example
