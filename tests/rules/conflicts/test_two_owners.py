from bot.core.analysis.analyser import Analyser
from bot.core.analysis.context import Context
from tests.repos import check, flux_kustomization, found, manifest, tree
from tests.rules.references.manifests import apps

PROXY = manifest("ConfigMap", "proxy", body="data: {timeout: 30s}\n")
WARNING = "warning two-owners apps/shared.yaml:4"


def twice(text, other=None):
    return apps(shared=text) | {"clusters/prod/shared.yaml": other or text}


def test_copies_that_differ():
    assert found(twice(PROXY, PROXY.replace("30s", "60s"))) == [WARNING]


def test_all_that_two_kustomizations_share_is_one_finding():
    assert found(twice(PROXY + "---\n" + manifest("ServiceAccount", "proxy"))) == [WARNING]


def test_equal_namespaces_are_left_alone_but_not_differing_ones():
    namespace = manifest("Namespace", "shop", None)
    assert found(twice(namespace)) == []
    assert found(twice(namespace, namespace + "  labels: {team: shop}\n")) == [WARNING]


def test_a_copy_that_only_seeds_the_object_is_no_rival():
    seed = manifest("ConfigMap", "proxy", body="  annotations: {kustomize.toolkit.fluxcd.io/ssa: IfNotPresent}\n")
    assert found(twice(PROXY, seed)) == []


def test_one_name_in_two_namespaces_is_two_objects():
    assert found(twice(PROXY, PROXY.replace("default", "flux-system"))) == []


def test_a_parent_that_builds_its_childrens_files_is_one_finding():
    files = apps(own=PROXY)
    for name in "ab":
        files[f"clusters/prod/{name}.yaml"] = flux_kustomization(name, f"./clusters/prod/{name}")
        files[f"clusters/prod/{name}/app.yaml"] = manifest("ConfigMap", name)
    (finding,) = check(files).findings
    assert finding.path == "clusters/prod/a/app.yaml"
    assert "flux-system/flux-system" in str(finding.help)
    more = files | {"clusters/prod/a/more.yaml": manifest("ConfigMap", "1st")}
    assert found(more, files) == []
    # A replay compares with what it found in the commit before, which had a base of its own.
    analyse = Analyser(Context()).analyse_tree
    before = analyse(tree(more), analyse(tree(files)).fleet)
    after = analyse(tree(more), before.fleet)
    assert {each.identity for each in after.findings} == {each.identity for each in before.findings}


def test_a_parent_whose_copies_of_its_childrens_files_differ_is_one_finding_too():
    files = apps(own=PROXY)
    for name in "abc":
        variables = "postBuild: {substitute: {TIMEOUT: 30s}}"
        files[f"clusters/prod/{name}.yaml"] = flux_kustomization(name, f"./clusters/prod/{name}", variables)
        files[f"clusters/prod/{name}/app.yaml"] = manifest("ConfigMap", name, body="data: {timeout: '${TIMEOUT}'}\n")

    def conflicts(head, base=None):
        return [each for each in check(head, base).findings if each.rule == "two-owners"]

    (finding,) = conflicts(files)
    assert finding.path == "clusters/prod/a/app.yaml"
    assert "flux-system/flux-system" in str(finding.help)
    more = {"clusters/prod/b/more.yaml": manifest("ConfigMap", "more", body="data: {timeout: '${TIMEOUT}'}\n")}
    assert [each.path for each in conflicts(files | more, files)] == list(more)
    without_first = {path: text for path, text in files.items() if not path.startswith("clusters/prod/a")}
    assert conflicts(without_first, files) == []


def test_a_kustomization_may_apply_its_own_file():
    files = apps(own=PROXY) | {"web/sync.yaml": flux_kustomization("web", "./web")}
    assert found(files | {"apps/kustomization.yaml": "resources: [own.yaml, ../web/sync.yaml]\n"}) == []
