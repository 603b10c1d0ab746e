"""A cluster that a change adds is told what the others do, and never to edit a file that works for them."""

from tests.repos import check, cluster, deployment, manifest

SETTINGS = manifest("ConfigMap", "settings")
WEB = deployment(container="envFrom: [{configMapRef: {name: settings}}]")
USES_DOMAIN = manifest("ConfigMap", "site", body="data:\n  url: https://${DOMAIN}\n")


def only(base, added):
    (finding,) = check(base | added, base).findings
    return finding


def notes(finding):
    return [str(each) for each in finding.notes]


def test_it_is_told_where_another_cluster_has_the_object():
    base = cluster() | {"apps/web.yaml": WEB, "clusters/prod/settings.yaml": SETTINGS}
    finding = only(base, cluster("eu") | {"clusters/eu/settings.yaml": manifest("ConfigMap", "setings")})

    assert "`clusters/prod` defines ConfigMap `settings` in `clusters/prod/settings.yaml`" in notes(finding)[-1]
    assert str(finding.help) == (
        "add ConfigMap `settings` to `clusters/eu` too, and leave `apps/web.yaml` as it is,"
        " since it works for `clusters/prod`"
    )


def test_it_is_told_where_another_cluster_sets_the_variable_and_not_the_value():
    def with_variables(name, data):
        files = cluster(name, spec="postBuild: {substituteFrom: [{kind: Secret, name: vars}]}")
        return files | {f"clusters/{name}/vars.yaml": manifest("Secret", "vars", "flux-system", f"stringData: {data}")}

    base = with_variables("prod", "{ZONE: a, DOMAIN: inner.example}") | {"apps/site.yaml": USES_DOMAIN}
    finding = only(base, with_variables("eu", "{ZONE: b}"))

    assert "`clusters/prod` defines the variable `DOMAIN` in `clusters/prod/vars.yaml`" in notes(finding)[-1]
    assert str(finding.help) == "set `DOMAIN` in `clusters/eu/vars.yaml`"
    assert "inner.example" not in repr(finding)


def test_it_gets_no_fix_in_a_shared_file_if_it_lacks_a_setting_of_the_others():
    base = cluster(spec="targetNamespace: default") | {"apps/settings.yaml": manifest("ConfigMap", "settings", None)}
    finding = only(base, cluster("eu"))

    assert finding.fix is None
    assert "`clusters/prod` sets `targetNamespace` in `clusters/prod/apps.yaml`" in notes(finding)[-1]
    assert str(finding.help).startswith("do the same in `clusters/eu/apps.yaml`")


def test_its_overlay_is_compared_with_that_of_another():
    base = cluster(path="./apps/prod") | {
        "apps/base/kustomization.yaml": "resources: [settings.yaml]\n",
        "apps/base/settings.yaml": manifest("ConfigMap", "settings", None),
        "apps/prod/kustomization.yaml": "namespace: default\nresources: [../base]\n",
    }
    finding = only(base, cluster("eu", "./apps/eu") | {"apps/eu/kustomization.yaml": "resources: [../base]\n"})

    assert all(hunk.path.startswith("apps/eu/") for hunk in (finding.fix.hunks if finding.fix else ()))
    assert "`clusters/prod` deploys this file through `apps/prod`" in notes(finding)[-1]


def test_a_directory_that_it_lacks_is_no_misspelling_of_another_clusters():
    base = cluster("prod1", "./apps/prod1") | {"apps/prod1/settings.yaml": SETTINGS}
    finding = only(base, cluster("prod2", "./apps/prod2"))

    assert finding.fix is None
    assert notes(finding)[-1].endswith("defines the manifests of Kustomization `apps` in `apps/prod1`")


def test_nor_is_an_entry_that_it_lacks():
    def listing(name):
        return {f"clusters/{name}/kustomization.yaml": f"resources: [flux-system/gotk-sync.yaml, ../../apps/{name}]\n"}

    base = cluster("prod1") | listing("prod1") | {"apps/prod1/kustomization.yaml": "resources: []\n"}
    findings = check(base | cluster("prod2") | listing("prod2"), base).findings

    assert [each.fix for each in findings if each.rule == "missing-file"] == [None]


def test_a_fault_that_the_others_have_too_keeps_its_fix():
    finding = only(cluster() | {"apps/settings.yaml": manifest("ConfigMap", "settings", None)}, cluster("eu"))

    assert finding.fix
    assert notes(finding)[-1] == "`clusters/eu` is new, and shares this fault with `clusters/prod`"


def test_an_older_cluster_is_not_called_new():
    base = cluster() | cluster("eu") | {"apps/web.yaml": WEB}
    base |= {f"clusters/{name}/settings.yaml": SETTINGS for name in ("prod", "eu")}

    assert not any("is new" in each for each in notes(only(base, {"clusters/eu/settings.yaml": None})))


def test_a_copy_that_keeps_the_old_path_is_not_to_be_listed_in_another_cluster():
    base = cluster() | {"apps/settings.yaml": SETTINGS}
    copy = {path.replace("prod", "eu"): text for path, text in base.items() if path.startswith("clusters/")}

    assert "set that path to `./clusters/eu`" in str(only(base, copy).help)
