"""A bad value is placed at its own line, wherever it comes from."""

import pytest

from bot.core.flux.trace import field_writers
from tests.repos import check, cluster, deployment, flux_kustomization, manifest

BAD = "imagePullPolicy: always"
BASE = {
    "base/kustomization.yaml": "resources: [web.yaml]",
    "base/web.yaml": deployment(container="imagePullPolicy: Never"),
}
OVERLAY = "resources: [../base]\n"
STRATEGIC = f"""\
apiVersion: apps/v1
kind: Deployment
metadata: {{name: web, namespace: default}}
spec:
  template:
    spec:
      containers:
        - name: sidecar
          image: example.com/sidecar:1
        - name: main
          {BAD}  # HERE
"""
OPERATION = "- op: replace\n  path: /spec/template/spec/containers/0/imagePullPolicy\n  value: always  # HERE\n"


def indented(text, by):
    return "".join(" " * by + line for line in text.splitlines(keepends=True))


def patches(text):
    return "patches:\n  - target: {kind: Deployment}\n    patch: |\n" + indented(text, 6)


def overlay(text, **more):
    return (
        cluster() | BASE | {"apps/kustomization.yaml": OVERLAY + text} | {f"apps/{k}.yaml": v for k, v in more.items()}
    )


def with_variable(spec, more=None, value="${POLICY}"):
    return cluster(spec=spec) | {"apps/web.yaml": deployment(container=f"imagePullPolicy: {value}")} | (more or {})


GRANDPARENT = "apiVersion: kustomize.toolkit.fluxcd.io/v1\nkind: Kustomization\nmetadata: {name: any}\nspec:\n"
FROM = "postBuild: {substituteFrom: [{kind: ConfigMap, name: vars}]}"
GENERATOR = """
    namespace: flux-system
    generatorOptions: {disableNameSuffixHash: true}
    configMapGenerator:
      - name: vars
        %s
    """
SOURCES = {
    "a base": overlay("namePrefix: x-\n") | {"base/web.yaml": deployment(container=f"{BAD}  # HERE")},
    "a base, below an added container": overlay(
        "patches: [{path: p.yaml}]", p=STRATEGIC.rpartition("        - name: main")[0]
    )
    | {"base/web.yaml": deployment(container=f"{BAD}  # HERE")},
    "a strategic patch": overlay("patches: [{path: p.yaml}]", p=STRATEGIC),
    "an inline strategic patch": overlay(patches(STRATEGIC)),
    "an old-style patch": overlay("patchesStrategicMerge: [p.yaml]", p=STRATEGIC),
    "a JSON patch": overlay("patches: [{path: p.yaml, target: {kind: Deployment}}]", p=OPERATION),
    "an inline JSON patch": overlay(patches(OPERATION)),
    "a patch that repeats the base's value": overlay(patches(OPERATION)) | {"base/web.yaml": deployment(container=BAD)},
    "the patch that matches, of two": overlay(
        patches(OPERATION) + "  - target: {kind: Job}\n    patch: |\n" + indented(OPERATION.replace("HERE", ""), 6)
    ),
    "a component": overlay("components: [../part]")
    | {"part/kustomization.yaml": "kind: Component\n" + patches(OPERATION)},
    "the Flux Kustomization's patch": overlay("") | cluster(spec=patches(OPERATION)),
    "a parent's patch on its child": BASE
    | cluster(
        spec="patches:\n  - target: {kind: Kustomization}\n    patch: |\n"
        + indented(GRANDPARENT + indented(patches(OPERATION), 2), 6)
    )
    | {"apps/child.yaml": flux_kustomization("child", "./base")},
    "a transformer": overlay(
        "transformers: [t.yaml]",
        t="apiVersion: builtin\nkind: PatchTransformer\nmetadata: {name: t}\ntarget: {kind: Deployment}\npatch: |\n"
        + indented(OPERATION, 2),
    ),
    "a replacement": overlay(
        """  - c.yaml
replacements:
  - source: {kind: ConfigMap, fieldPath: data.policy}
    targets: [{select: {kind: Deployment}, fieldPaths: [spec.template.spec.containers.0.imagePullPolicy]}]""",
        c=manifest("ConfigMap", "c", body="data:\n  other: always\n  policy: always  # HERE"),
    ),
    "an inline variable": with_variable("postBuild:\n  substitute:\n    OTHER: always\n    POLICY: always  # HERE"),
    "a variable's default": with_variable("postBuild: {substitute: {A: b}}", value="${POLICY:=always}  # HERE"),
    "a ConfigMap's variable": with_variable(
        FROM, {"clusters/prod/v.yaml": manifest("ConfigMap", "vars", "flux-system", "data:\n  POLICY: always  # HERE")}
    ),
    "a generated variable": with_variable(
        FROM,
        {
            "clusters/prod/v/kustomization.yaml": GENERATOR
            % "literals:\n          - A=b\n          - POLICY=always  # HERE"
        },
    ),
    "a variable in a patch": overlay(patches(OPERATION.replace("always  # HERE", "${POLICY}")))
    | cluster(spec="postBuild:\n  substitute:\n    POLICY: always  # HERE"),
    "targetNamespace": overlay("") | cluster(spec="targetNamespace: My_Shop  # HERE"),
    "a name prefix": overlay("namePrefix: prod_  # HERE"),
    "a name under a prefix": overlay("namePrefix: prod-") | {"base/web.yaml": manifest("ConfigMap", "a_b  # HERE")},
    "a field that a patch adds": overlay(patches(STRATEGIC.replace(BAD, "securityContext: [privileged]"))),
}
SOURCES["a replacement"]["apps/kustomization.yaml"] = SOURCES["a replacement"]["apps/kustomization.yaml"].replace(
    OVERLAY, "resources:\n  - ../base\n"
)


@pytest.mark.parametrize("source", SOURCES)
def test_a_bad_value_stands_where_it_is_written(source):
    files = SOURCES[source]
    marked = [
        (path, number)
        for path, text in files.items()
        for number, line in enumerate(text.removeprefix("\n").splitlines(), 1)
        if "# HERE" in line
    ]
    assert [(each.path, each.line) for each in check(files).errors] == marked


def places_of_many(files):
    return {(each.path, each.line) for each in check(files).findings}


def lines_with(text, files, path):
    return {(path, number) for number, line in enumerate(files[path].splitlines(), start=1) if text in line}


def test_each_of_many_equal_patches_is_traced_to_its_own_line_without_a_trial(monkeypatch):
    names = [f"web-{letter}" for letter in "abcdefghijklmnopqrst"]
    patch = "---\n".join(STRATEGIC.replace("name: web", f"name: {name}") for name in names)
    files = overlay("namePrefix: prod-\npatches: [{path: patch.yaml}]\n", patch=patch)
    files["base/web.yaml"] = "---\n".join(deployment(name) for name in names)
    monkeypatch.delattr(field_writers, "_altered")
    assert places_of_many(files) == lines_with("HERE", files, "apps/patch.yaml")


def test_namesakes_in_one_file_are_told_apart():
    documents = [deployment(name, namespace, BAD) for name in ("web", "web-2") for namespace in ("one", "two")]
    files = overlay("nameSuffix: -blue\n") | {"base/web.yaml": "---\n".join(documents)}
    assert places_of_many(files) == lines_with(BAD, files, "base/web.yaml")


def test_a_patch_for_another_object_is_not_blamed_for_an_equal_value():
    files = overlay("patches: [{path: patch.yaml}]\n", patch=STRATEGIC)
    files["base/web.yaml"] += "---\n" + deployment("other", container=BAD)
    wanted = lines_with(BAD, files, "base/web.yaml") | lines_with(BAD, files, "apps/patch.yaml")
    assert places_of_many(files) == wanted
