"""What the diff shows of plain manifests."""

import pickle

import pytest

from tests.diff.shown import actions, changes, shown
from tests.repos import check, cluster, deployment, flux_kustomization, manifest

WEB = cluster() | {"apps/web.yaml": deployment()}


def settings(body, name="settings"):
    return {f"apps/{name}.yaml": manifest("ConfigMap", name, body=body)}


def test_versions_come_first_and_a_passage_says_where_it_is():
    base = WEB | settings("data: {a: b}\n", "old")
    edits = {"apps/web.yaml": deployment().replace("main:1", "main:1.1"), "apps/old.yaml": None}
    assert shown(base, edits | settings("data: {port: '80'}\n")) == (
        """\
versions:
  - image `example.com/main`: `1` → `1.1`

removed ConfigMap `default/old`

changed Deployment `default/web`
@@ spec.template.spec.containers[main] @@
- image: example.com/main:1
+ image: example.com/main:1.1

added ConfigMap `default/settings`
+ apiVersion: v1
+ data:
+   port: "80"

1 object added, 1 changed and 1 removed on `clusters/prod`."""
    )


def test_an_added_object_with_nothing_but_a_name_has_no_lines():
    assert shown(WEB, {"apps/robot.yaml": manifest("ServiceAccount", "robot")}) == (
        "added ServiceAccount `default/robot`\n\n1 object added on `clusters/prod`."
    )


def test_order_of_keys_comments_and_files_are_no_change():
    edits = {
        "apps/settings.yaml": None,
        "apps/b.yaml": manifest("ConfigMap", "settings", body="data: {b: y1, a: x} # !"),
    }
    assert shown(WEB | settings("data: {a: x, b: y1}\n"), edits) == "No object changes."


def test_one_change_is_shown_once_whatever_each_cluster_calls_the_object():
    base = {"base/web.yaml": deployment(), "base/kustomization.yaml": "resources: [web.yaml]\n"}
    for name in "abc":
        base |= cluster(name, f"./overlays/{name}")
        base[f"overlays/{name}/kustomization.yaml"] = (
            f"resources: [../../base]\nnamespace: {name}\nnamePrefix: {name}-\n"
            f"replicas: [{{name: web, count: {ord(name)}}}]\n"
        )
    found = changes(base, {"base/web.yaml": deployment(container="args: [--fast]")})
    [change] = found.objects
    assert [each.name for each in change.subjects] == ["a/a-web", "b/b-web", "c/c-web"]
    assert pickle.loads(pickle.dumps(found)) == found


def test_clusters_that_change_differently_are_named():
    base = cluster("a", spec="postBuild: {substitute: {N: one}}") | cluster(
        "b", spec="postBuild: {substitute: {N: two}}"
    )
    text = shown(base | settings("data: {k: x}\n"), settings("data: {k: '${N}'}\n"))
    assert "`default/settings` on `clusters/a`\n@@ data @@\n- k: x\n+ k: one" in text
    assert "`default/settings` on `clusters/b`\n@@ data @@\n- k: x\n+ k: two" in text


def test_a_generated_suffix_and_references_to_it_are_no_change():
    listing = "namespace: default\nresources: [web.yaml]\nconfigMapGenerator: [{name: env, literals: [LEVEL=info]}]\n"
    web = deployment(container="envFrom: [{configMapRef: {name: env}}]")
    base = cluster() | {"apps/web.yaml": web, "apps/kustomization.yaml": listing}
    assert shown(base, {"apps/kustomization.yaml": listing.replace("info", "debug")}) == (
        "changed ConfigMap `default/env`\n@@ data @@\n- LEVEL: info\n+ LEVEL: debug\n\n"
        "1 object changed on `clusters/prod`."
    )


def test_a_text_is_compared_by_line():
    body = "data:\n  app.ini: |\n" + "".join(f"    line {number}\n" for number in range(100))
    edits = settings(body.replace("line 50\n", "fifty\n").replace("line 99\n", "line 99\n    end\n"))
    assert [each.lines for each in changes(WEB | settings(body), edits).objects[0].passages] == [
        (" line 48", " line 49", "-line 50", "+fifty", " line 51", " line 52"),
        (" line 98", " line 99", "+end"),
    ]


def test_a_change_far_into_a_long_line_is_in_view():
    body = f"data: {{a: {'x' * 5000}-END}}\n"
    [passage] = changes(WEB | settings(body), settings(body.replace("END", "NEW"))).objects[0].passages
    assert [(len(line) < 100, line[-3:]) for line in passage.lines] == [(True, "END"), (True, "NEW")]


@pytest.mark.parametrize(
    ("old", "new", "lines"),
    [
        ("args: [a, b, c]", "args: [a, x, b, c]", ["+- x"]),
        ("args: [a, b]", "args: [b, a]", ["+- b", "-- b"]),
        (
            "env: [{name: B, value: x}]",
            "env: [{name: A, value: z}, {name: B, value: w}]",
            ["+- name: A", "+  value: z", "-value: x", "+value: w"],
        ),
        (
            "ports: [{containerPort: 1, protocol: UDP}]",
            "ports: [{containerPort: 2, protocol: UDP}]",
            [" protocol: UDP", "-containerPort: 1", "+containerPort: 2"],
        ),
    ],
)
def test_items_of_a_list_are_followed(old, new, lines):
    [change] = changes(
        WEB | {"apps/web.yaml": deployment(container=old)}, {"apps/web.yaml": deployment(container=new)}
    ).objects
    assert [line for passage in change.passages for line in passage.lines] == lines


def test_an_object_that_moves_is_neither_removed_nor_added():
    edits = {
        "apps/web.yaml": None,
        "more/web.yaml": deployment(),
        "clusters/prod/more.yaml": flux_kustomization("more", "./more"),
    }
    base = WEB | settings("")
    assert actions(base, edits) == ["added Kustomization flux-system/more", "changed Deployment default/web"]
    assert "@@ applied by @@\n- Kustomization flux-system/apps\n+ Kustomization flux-system/more" in shown(base, edits)


def test_a_renamed_cluster_is_the_same_cluster():
    assert actions(WEB, dict.fromkeys(cluster()) | cluster("live")) == ["changed Kustomization flux-system/flux-system"]


def test_a_new_cluster_is_all_added():
    assert "added Deployment default/web" in actions(WEB, cluster("edge"))


def test_kustomizations_are_ordered_also_through_one_that_does_not_change():
    base = cluster(spec="dependsOn: [{name: middle}, {name: zero}]") | settings("")
    for name, spec in (("middle", "dependsOn: [{name: zero}]"), ("one", ""), ("zero", "dependsOn: [{name: one}]")):
        base[f"clusters/prod/{name}.yaml"] = flux_kustomization(name, f"./{name}", spec)
        base[f"{name}/a.yaml"] = manifest("ConfigMap", name)
    edits = {f"{name}/b.yaml": manifest("ServiceAccount", name) for name in ("apps", "one", "zero")}
    assert [(each.name, each.after) for each in changes(base, edits).kustomizations] == [
        ("flux-system/one", ()),
        ("flux-system/zero", ("flux-system/one",)),
        ("flux-system/apps", ("flux-system/zero",)),
    ]


def test_a_definition_comes_last_and_a_new_one_without_its_schema():
    body = (
        "spec:\n  group: a.example\n  scope: Cluster\n  names: {kind: A, plural: as}\n  versions:\n"
        "    - {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}\n"
    )
    definition = manifest("CustomResourceDefinition", "as.a.example", None, body, "apiextensions.k8s.io/v1")
    text = shown(WEB, {"apps/crd.yaml": definition} | settings("", "zebra"))
    assert text.index("zebra") < text.index("as.a.example") < text.index("storage: true")
    assert "openAPIV3Schema" not in text


def test_what_all_clusters_share_stands_apart_from_what_one_gets_too():
    base = cluster("a", spec="postBuild: {substitute: {N: one}}") | cluster("b", spec="postBuild: {substitute: {N: x}}")
    text = shown(base | settings("data: {k: x}\n"), settings("data: {k: '${N}'}\nimmutable: true\n"))
    assert (text.count("+ immutable: true"), text.count("+ k: one")) == (1, 1)
    assert text.endswith("1 object changed on `clusters/a` and `clusters/b`.")


def test_one_is_not_true():
    base, head = (
        cluster()
        | {"apps/box.yaml": manifest("Box", "box", body=f"spec: {{open: [{value}]}}\n", api_version="a.io/v1")}
        for value in ("1", "true")
    )
    report = check(head, base)
    assert report.coverage.changed == 1
    assert [change.action for change in report.changes.objects] == ["changed"]


@pytest.mark.parametrize(
    ("kind", "scheme", "bumps"), [("GitRepository", "https", [("v1", "v2")]), ("OCIRepository", "oci", [])]
)
def test_a_tag_outranks_a_range_only_in_git(kind, scheme, bumps):
    def source(tag):
        body = f"spec: {{url: '{scheme}://example.com/a', ref: {{semver: 1.x, tag: {tag}}}}}\n"
        return {"apps/source.yaml": manifest(kind, "a", body=body, api_version="source.toolkit.fluxcd.io/v1")}

    assert [(each.old, each.new) for each in changes(WEB | source("v1"), source("v2")).bumps] == bumps


def test_items_with_no_name_are_aligned_whatever_their_keys_are():
    def thing(*items):
        return {"apps/thing.yaml": manifest("Thing", "a", body=f"spec: [{', '.join(items)}]\n", api_version="a.io/v1")}

    odd = "{'80': a, b: '${UNSET}', 'true': [1.5, null]}"
    [change] = changes(WEB | thing(odd), thing("{c: d}", odd)).objects
    assert [passage.lines for passage in change.passages] == [("+- c: d",)]


@pytest.mark.parametrize(
    ("old", "new", "bump"),
    [
        ("{repository: a/web, tag: v1}", "{repository: a/web, tag: v2}", ("a/web", "v1", "v2")),
        ("{registry: r.io, name: web, tag: 1}", "{registry: r.io, name: web, tag: 2}", ("r.io/web", "1", "2")),
        ("a/web:v1", "b/site:v1", ("", "a/web:v1", "b/site:v1")),
    ],
)
def test_an_image_is_found_in_the_forms_that_charts_and_operators_take(old, new, bump):
    def thing(image):
        return {"apps/thing.yaml": manifest("Thing", "a", body=f"spec: {{image: {image}}}\n", api_version="a.io/v1")}

    assert [(each.name, each.old, each.new) for each in changes(WEB | thing(old), thing(new)).bumps] == [bump]
