"""No Secret's value is in a report, whatever is broken around it."""

import pytest

from bot.core.commands.build import render
from bot.core.commands.fix import repair
from bot.report.json_format import as_json
from bot.report.text.summary import as_text
from tests.repos import check, cluster, flux_kustomization, manifest, tree
from tests.shorthand import SETTINGS, variables, with_listing, with_manifest

VALUE = "hunter2_pass"
VARIABLES = manifest("Secret", "vars", "flux-system", f"stringData:\n  A: {VALUE}\n")


def secret(body, namespace="default"):
    return {"apps/s.yaml": manifest("Secret", "login", namespace, body)}


def listing(text, **files):
    return {"apps/kustomization.yaml": text} | {f"apps/{name}": body for name, body in files.items()}


PATCH = (
    f"resources: [s.yaml]\npatches:\n  - target: {{kind: Secret}}\n"
    f"    patch: |\n      - op: add\n        value: {VALUE}\n        path: /a/b\n"
)
LEAKS = {
    "beside a missing namespace": secret(f"stringData: {{key: {VALUE}}}\n", None),
    "a number as key": secret(f"stringData:\n  1: {VALUE}\n"),
    "a repeat": secret(f"stringData:\n  a: {VALUE}\n  a: {VALUE}\n"),
    "a slip": secret(f"stringData:\n  a: x\n   name: {VALUE}\n"),
    "a slip to the top": secret(f"stringData:\nname: {VALUE}\n"),
    "a block": secret(f"stringData:\n  a: |\n    x\n  {VALUE}\n    y\n"),
    "needing quotes": secret(f"stringData:\n  a: *{VALUE}!\n"),
    "a template": secret(f"stringData:\n  a: {{{{ {VALUE} }}}}\n"),
    "not base64": secret(f"data:\n  a: {VALUE}\n"),
    "a conflict": secret(f"stringData:\n<<<<<<< HEAD\n  a: {VALUE}\n=======\n>>>>>>> main\n"),
    "a literal": listing(f"secretGenerator:\n  - literals:\n      - a={VALUE}\n    name: login\n"),
    "a literal with no key": listing(f"secretGenerator:\n  - name: login\n    literals:\n    - {VALUE}\n"),
    "a repeated literal": listing(f"secretGenerator:\n  - {{name: login, literals: [a={VALUE}, a=b]}}\n"),
    "an env file": listing("secretGenerator: [{name: login, envs: [env]}]", env=f"a={VALUE}\n=\xff\na=b\n"),
    "a patch": listing(PATCH) | secret(""),
    "a variable": cluster(spec="postBuild: {substituteFrom: [{kind: Secret, name: vars}]}")
    | {
        "clusters/prod/vars.yaml": VARIABLES,
        "apps/a.yaml": manifest("ConfigMap", "x-${A}"),
    },
}


@pytest.mark.parametrize("leak", LEAKS)
def test_the_value_shows_nowhere(leak):
    files = cluster() | LEAKS[leak]
    report, repaired = check(files), repair(tree(files), unsafe=True)
    assert report.findings
    assert "hunter2" not in repr(
        (report, render(tree(files)), repaired.patch, repaired.fixed, repaired.report.findings)
    )


def test_a_fix_on_a_secrets_value_is_made_but_not_shown():
    files = cluster() | LEAKS["a number as key"]
    assert check(files).findings[0].fix.masked
    assert f'"1": {VALUE}' in repair(tree(files), unsafe=False).tree.files["apps/s.yaml"].text.chars


def test_a_fix_beside_them_is_an_ordinary_suggestion():
    fix = check(cluster() | LEAKS["beside a missing namespace"]).findings[0].fix
    assert (fix.masked, fix.hunks[0].new) == (False, ("  name: login", "  namespace: default"))


@pytest.mark.parametrize(
    "files",
    [
        with_manifest(manifest("Secret", "s", body="stringData:\n  p: *hunter2\n")),
        with_listing("secretGenerator:\n- name: s\n  literals:\n  - password: hunter2\n"),
        with_manifest(manifest("Secret", "s", body="stringData:\n  p: a${hunter2}b\n"), variables("A: b")),
        with_manifest(manifest("Secret", "s", body="stringData:\n  b: |\n    hunter2: y\n   z: 1\n")),
        with_manifest(
            SETTINGS.replace("name: c", "name: ${P,,}"), "postBuild: {substituteFrom: [{kind: Secret, name: v}]}"
        )
        | {"clusters/prod/v.yaml": manifest("Secret", "v", "flux-system", "stringData:\n  P: Hunter2_x\n")},
    ],
    ids=["alias", "literal", "variable", "block", "lowered"],
)
def test_secret_is_not_shown(files):
    report = check(files)
    assert "hunter2" not in (as_text(report) + as_json(report)).lower()


def test_build_hides_a_value_in_the_name_of_a_kustomization():
    child = {"apps/a.yaml": flux_kustomization("x-${A}", "./child"), "child/a.yaml": SETTINGS}
    built = render(tree(LEAKS["a variable"] | child | {"clusters/prod/vars.yaml": VARIABLES.replace("_", "-")}))
    assert built.manifests[-1].kustomization == "flux-system/x-***"
