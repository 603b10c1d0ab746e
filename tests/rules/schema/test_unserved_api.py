from tests.repos import cluster, deployment, fixed, found, manifest

RELEASE = """\
spec:
  interval: 1m
  chart: {spec: {chart: ./web, sourceRef: {kind: GitRepository, name: flux-system, namespace: flux-system}}}
"""
CHART = {"web/Chart.yaml": "apiVersion: v2\nname: web\nversion: 1.0.0\n"}


def repo(text, **options):
    return cluster(**options) | CHART | {"apps/web.yaml": text}


def test_a_kind_in_the_wrong_case_has_a_safe_fix():
    files = repo(manifest("Serviceaccount", "web"))
    assert found(files) == ["error unserved-api apps/web.yaml:2"]
    assert fixed(files, unsafe=False) == {"apps/web.yaml": manifest("ServiceAccount", "web")}


def test_a_removed_version_gets_its_successor_in_another_group():
    files = repo(deployment().replace("apps/v1", "extensions/v1beta1"), flux="2.8.0")
    assert found(files) == ["error unserved-api apps/web.yaml:1"]
    assert fixed(files) == {"apps/web.yaml": deployment()}
    assert fixed(files, unsafe=False) == {}


def test_the_successor_is_not_offered_if_the_body_would_not_fit():
    body = "spec:\n  rules:\n    - http:\n        paths:\n          - backend: {serviceName: web, servicePort: 80}\n"
    files = repo(manifest("Ingress", "web", body=body, api_version="networking.k8s.io/v1beta1"), flux="2.8.0")
    assert found(files) == ["error unserved-api apps/web.yaml:1"]
    assert fixed(files) == {}


def test_only_the_cluster_that_lacks_the_version_fails():
    old = manifest("HelmRelease", "web", body=RELEASE, api_version="helm.toolkit.fluxcd.io/v2beta2")
    assert found(repo(old, flux="2.7.1")) == []
    assert found(repo(old, flux="2.8.0")) == ["error unserved-api apps/web.yaml:1"]


def test_another_cluster_does_not_run_this_ones_flux():
    new = manifest("HelmRelease", "web", body=RELEASE, api_version="helm.toolkit.fluxcd.io/v2")
    assert found(repo(new, flux="2.2.0")) == ["error unserved-api apps/web.yaml:1"]
    assert found(repo(new, flux="2.2.0", spec="kubeConfig: {secretRef: {name: remote}}")) == []


def test_a_kind_that_is_a_number_is_not_served():
    assert found(repo(manifest("1", "web"))) == ["error unserved-api apps/web.yaml:2"]
