import pytest

from tests.repos import check, cluster, deployment, fixed, flux_kustomization, found, manifest, rendered

HEAD = "apiVersion: v1\nkind: ServiceAccount\n"
ACCOUNT = manifest("ServiceAccount", "job", None)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (
            "metadata:\n    name: job  # nightly\n    labels: {}\n",
            "metadata:\n    name: job  # nightly\n    namespace: default\n    labels: {}\n",
        ),
        ("metadata:\r\n  name: job\r\n", "metadata:\r\n  name: job\r\n  namespace: default\r\n"),
        ("metadata:\r\n  name: job", "metadata:\r\n  name: job\r\n  namespace: default"),
        ("metadata: {name: 'job', labels: {}}\n", "metadata: {name: 'job', namespace: default, labels: {}}\n"),
        ("metadata:\n  namespace:\n  name: job\n", "metadata:\n  namespace: default\n  name: job\n"),
        ("metadata:\n  name: job\n  namespace: ''\n", "metadata:\n  name: job\n  namespace: default\n"),
        (
            "metadata:\n  name: >-\n    job\n\n# é😀\n",
            "metadata:\n  name: >-\n    job\n  namespace: default\n\n# é😀\n",
        ),
    ],
)
@pytest.mark.parametrize("mark", ["", "\ufeff"])
def test_the_fix_adds_one_line_and_keeps_all_else(before, after, mark):
    assert fixed(cluster() | {"apps/a.yaml": mark + HEAD + before}) == {"apps/a.yaml": mark + HEAD + after}


def test_json_stays_json():
    text = '{\n  "apiVersion": "v1",\n  "kind": "ServiceAccount",\n  "metadata": {\n    "name": "job"%s\n  }\n}\n'
    files = cluster() | {"apps/kustomization.yaml": "resources: [a.json]", "apps/a.json": text % ""}
    assert fixed(files) == {"apps/a.json": text % ',\n    "namespace": "default"'}


def test_a_guess_is_not_a_safe_fix():
    assert fixed(cluster() | {"apps/a.yaml": ACCOUNT}, unsafe=False) == {}


@pytest.mark.parametrize(
    ("others", "namespace"),
    [
        (
            {
                "apps/x/web.yaml": deployment(namespace="shop", pod="serviceAccountName: job"),
                "apps/b.yaml": manifest("ConfigMap", "b", "near"),
            },
            "shop",
        ),
        (
            {"apps/b.yaml": manifest("ConfigMap", "b", "near"), "apps/x/c.yaml": manifest("ConfigMap", "c", "far")},
            "near",
        ),
        ({"apps/b.yaml": manifest("Namespace", "made", None)}, "made"),
        (
            {"apps/x/b.yaml": manifest("ConfigMap", "b", "one"), "apps/y/c.yaml": manifest("ConfigMap", "c", "two")},
            "default",
        ),
    ],
)
def test_users_decide_then_neighbours(others, namespace):
    assert fixed(cluster() | others | {"apps/a.yaml": ACCOUNT}) == {
        "apps/a.yaml": f"{ACCOUNT}  namespace: {namespace}\n"
    }


def test_the_right_one_of_several_documents_and_list_items():
    items = (
        "apiVersion: v1\nkind: List\nitems:\n  - apiVersion: v1\n    kind: ConfigMap\n    metadata:\n      name: job\n"
    )
    text = "---\n".join([manifest("ServiceAccount", "job", "other"), ACCOUNT, items])
    assert found(cluster() | {"apps/a.yaml": text}) == [
        f"error missing-namespace apps/a.yaml:{line}" for line in (10, 18)
    ]


def test_a_generated_object_gets_it_in_its_generator_and_its_user_follows():
    files = cluster() | {
        "apps/kustomization.yaml": "resources: [web.yaml]\nconfigMapGenerator:\n- name: env\n  literals: [A=b]\n",
        "apps/web.yaml": deployment(namespace="shop", container="envFrom: [{configMapRef: {name: env}}]"),
    }
    assert found(files) == ["error missing-namespace apps/kustomization.yaml:3"]
    assert "- name: env\n  namespace: shop\n" in fixed(files)["apps/kustomization.yaml"]


def test_a_shared_base_is_fixed_in_the_overlay_that_lacks_one():
    files = (
        cluster("a", "./a")
        | cluster("b", "./b")
        | {
            "base/kustomization.yaml": "resources: [job.yaml]",
            "base/job.yaml": ACCOUNT,
            "a/kustomization.yaml": "namespace: alpha\nresources: [../base]\n",
            "b/kustomization.yaml": "resources: [../base, space.yaml]\n",
            "b/space.yaml": manifest("Namespace", "beta", None),
        }
    )
    assert fixed(files) == {"b/kustomization.yaml": "namespace: beta\nresources: [../base, space.yaml]\n"}


def test_a_flux_kustomization_gets_the_namespace_of_its_source():
    files = cluster() | {"clusters/prod/apps.yaml": flux_kustomization().replace("  namespace: flux-system\n", "")}
    files["apps/a.yaml"] = manifest("ServiceAccount", "job")
    assert rendered(files | fixed(files))["Kustomization/apps"]["metadata"]["namespace"] == "flux-system"


def test_scope_comes_from_kubernetes_or_the_repositorys_crd_and_is_never_guessed():
    crd = """
        spec:
          group: example.com
          names: {kind: Plan, plural: plans}
          scope: Namespaced
          versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]
        """
    files = cluster() | {
        "apps/role.yaml": manifest("ClusterRole", "reader", None, api_version="rbac.authorization.k8s.io/v1"),
        "apps/plan.yaml": manifest("Plan", "nightly", None, api_version="example.com/v1"),
        "apps/skipped.yaml": ACCOUNT + "  annotations: {kustomize.toolkit.fluxcd.io/ssa: Ignore}\n",
    }
    report = check(files)
    assert not report.findings
    assert any("no schema for `Plan`" in str(each.reason) for each in report.unchecked)
    files["apps/crd.yaml"] = manifest(
        "CustomResourceDefinition", "plans.example.com", None, crd, "apiextensions.k8s.io/v1"
    )
    assert found(files) == ["error missing-namespace apps/plan.yaml:4"]
