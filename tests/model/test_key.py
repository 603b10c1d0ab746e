from bot.core.model.inventory import inventory_of
from bot.core.model.key import LOCAL, ObjectKey
from tests.model.clusters import walked
from tests.repos import cluster, flux_kustomization, manifest


def keys(files, kind):
    found = walked(files)
    return [inventory_of(found).key(each) for each in found.objects_with_charts() if each.kind == kind]


def sent_by(namespace, config):
    declaration = flux_kustomization(
        "remote",
        "./remote",
        f"kubeConfig: {config}",
        "{kind: GitRepository, name: flux-system, namespace: flux-system}",
    )
    return {
        f"clusters/prod/{namespace}.yaml": declaration.replace("  namespace: flux-system", f"  namespace: {namespace}"),
        "remote/claim.yaml": manifest("PersistentVolumeClaim", "data"),
    }


def test_a_cluster_scoped_object_has_no_namespace():
    files = cluster() | {"apps/a.yaml": manifest("Namespace", "shop", "default")}
    assert keys(files, "Namespace") == [ObjectKey(LOCAL, "", "Namespace", "", "shop")]


def test_kubeconfigs_of_one_name_in_two_namespaces_are_two_clusters():
    config = "{secretRef: {name: kubeconfig}}"
    files = cluster() | sent_by("eu", config) | sent_by("us", config)
    assert {each.target for each in keys(files, "PersistentVolumeClaim")} == {
        "Secret/eu/kubeconfig",
        "Secret/us/kubeconfig",
    }


def test_spelling_out_the_default_key_names_the_same_cluster():
    plain, spelt, other = (
        keys(cluster() | sent_by("eu", f"{{secretRef: {{name: k{key}}}}}"), "PersistentVolumeClaim")
        for key in ("", ", key: value", ", key: second")
    )
    assert plain == spelt != other
