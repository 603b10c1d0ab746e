"""References and namespaces in the objects that charts render."""

import pytest

from tests.charts.releases import local, release
from tests.hosts import chart_files
from tests.repos import check, cluster, flux_kustomization, found, manifest
from tests.rules.references.manifests import EMPTY, apps

NAMESPACE = apps(namespace=manifest("Namespace", "billing", None))
ACCOUNT = manifest("ServiceAccount", "reporter", "billing")
HOOK = "  annotations: {helm.sh/hook: pre-delete}\n"
LOOKUP = '{{ $_ := lookup "v1" "Namespace" "" "billing" }}\n'


def without_its_namespace(template):
    head = local(chart={"templates/account.yaml": template})
    [finding] = [each for each in check(head, head | NAMESPACE).findings if each.rule == "undefined-namespace"]
    return finding


def test_a_missing_namespace_fails_the_release_and_not_its_kustomization():
    finding = without_its_namespace(ACCOUNT)
    assert finding.severity == "error"
    assert str(finding.impact).startswith("HelmRelease `web` will fail")


@pytest.mark.parametrize("template", [ACCOUNT + HOOK, LOOKUP + ACCOUNT])
def test_an_object_that_helm_may_not_apply_as_rendered_only_warns(template):
    assert without_its_namespace(template).severity == "warning"


def test_a_rendered_sync_chart_is_not_taken_to_make_any_kustomization():
    chart = chart_files("flux2-sync", "1.0.0", {"templates/account.yaml": ACCOUNT})
    files = {f"charts/flux2-sync/{name}": text for name, text in chart.items()} | NAMESPACE | cluster()
    files["apps/sync.yaml"] = release(chart="charts/flux2-sync").replace("namespace: default", "namespace: flux-system")
    files["clusters/prod/more.yaml"] = flux_kustomization("more", "./more", "dependsOn: [{name: apsp}]")
    assert found(files | {"more/kustomization.yaml": EMPTY}) == ["error missing-reference clusters/prod/more.yaml:11"]
