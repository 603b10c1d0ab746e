import pytest

from bot.core.model.inventory import Likelihood, Presence, inventory_of
from tests.charts.releases import local
from tests.model.clusters import walked
from tests.repos import cluster, manifest, tree
from tests.rules.references.manifests import apps, external, release, source

SERVICE = manifest("Service", "web", body="spec: {ports: [{port: 80}]}\n")
UNRENDERED = apps(charts=source(), release=release("shop"))


def look_up(files, kind="Service", namespace="default", name="web"):
    inventory = inventory_of(walked(files))
    return inventory.look_up(inventory.key_for("", kind, namespace, name), tree(files))


@pytest.mark.parametrize("files", [apps(web=SERVICE), local(chart={"templates/web.yaml": SERVICE})])
def test_an_object_is_present_wherever_it_comes_from(files):
    found = look_up(files)
    assert (found.presence, str(found.reason)) == (Presence.PRESENT, "it comes from Service `web`")


def test_what_a_controller_makes_is_present_with_its_maker():
    maker = manifest("Certificate", "site", body="spec: {secretName: web}", api_version="cert-manager.io/v1")
    for files in (apps(maker=maker), local(chart={"templates/maker.yaml": maker})):
        found = look_up(files, "Secret")
        assert (found.presence, str(found.reason)) == (Presence.PRESENT, "it comes from Certificate `site`")


def test_a_cluster_starts_with_some_namespaces():
    found = look_up(apps(web=SERVICE), "Namespace", "ignored", "kube-system")
    assert (found.presence, str(found.reason)) == (Presence.PRESENT, "the cluster starts with it")


def test_an_object_is_absent_if_all_was_seen():
    assert look_up(local(chart={"templates/web.yaml": SERVICE}), name="api").presence is Presence.ABSENT


def test_a_chart_that_is_not_rendered_hides_only_its_own_namespace():
    found = look_up(UNRENDERED)
    assert (found.presence, str(found.reason)) == (Presence.UNSEEN, "not all that HelmRelease `shop` applies was seen")
    assert look_up(UNRENDERED, namespace="other").presence is Presence.ABSENT


def test_a_broken_file_hides_only_what_is_written_in_it():
    files = apps(web=SERVICE + "bad: [\n")
    assert look_up(files).likelihood is Likelihood.PRESUMED
    assert "apps/web.yaml" in str(look_up(files).reason)
    assert look_up(files, name="api").presence is Presence.ABSENT


@pytest.mark.parametrize(
    ("spec", "expected"),
    [
        ("", Likelihood.POSSIBLE),
        ("targetNamespace: default", Likelihood.LIKELY),
        ("targetNamespace: other", Likelihood.NONE),
    ],
)
def test_another_repository_counts_as_far_as_it_is_aimed_at_the_namespace(spec, expected):
    assert look_up(apps(other=manifest("ConfigMap", "other")) | external(spec)).likelihood is expected


def test_an_operator_may_make_what_bears_the_name_of_its_resource():
    files = apps(database=manifest("Cluster", "main-db", api_version="postgres.example/v1"))
    assert look_up(files, name="main-db-rw").likelihood is Likelihood.LIKELY
    assert look_up(files, name="other-db-rw").presence is Presence.ABSENT


def test_an_object_behind_a_kubeconfig_is_not_present_but_may_be():
    files = apps(web=SERVICE) | cluster(spec="kubeConfig: {secretRef: {name: remote}}")
    assert look_up(files).presence is Presence.UNSEEN
