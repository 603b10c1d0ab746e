from tests.repos import deployment, fixed, found, manifest
from tests.rules.references.manifests import apps, release, source

IMAGES = "image.toolkit.fluxcd.io/v1"
SHARED = apps(
    charts=source(namespace="flux-system"),
    release=release(source="{kind: HelmRepository, name: charts, namespace: flux-system}"),
)


def locked(controller):
    text = deployment(controller, "flux-system", "args: [--no-cross-namespace-refs=true]")
    return {"clusters/prod/flux-system/controller.yaml": text}


def test_only_the_flag_of_its_own_controller_counts():
    assert found(SHARED | locked("helm-controller")) == ["error forbidden-reference apps/release.yaml:11"]
    assert found(SHARED | locked("kustomize-controller")) == []


def test_a_source_of_that_name_in_its_own_namespace_is_the_fix():
    files = SHARED | locked("helm-controller") | {"apps/own.yaml": source()}
    assert "name: charts, namespace: default}" in fixed(files)["apps/release.yaml"]


def test_a_dependency_may_cross():
    user = release(spec="dependsOn: [{name: base, namespace: flux-system}]")
    files = apps(charts=source(), shared=source(namespace="flux-system"), base=release("base", "flux-system"), web=user)
    assert found(files | locked("helm-controller")) == []


def test_an_image_repository_must_let_other_namespaces_in():
    def files(more):
        spec = "spec: {imageRepositoryRef: {name: web, namespace: flux-system}, policy: {semver: {range: 1.x}}}"
        body = f"spec: {{interval: 5m, image: example.com/web{more}}}"
        return apps(
            policy=manifest("ImagePolicy", "web", "default", spec, IMAGES),
            repository=manifest("ImageRepository", "web", "flux-system", body, IMAGES),
        )

    assert found(files("")) == ["error forbidden-reference apps/policy.yaml:6"]
    assert found(files(", accessFrom: {namespaceSelectors: [{matchLabels: {}}]}")) == []
