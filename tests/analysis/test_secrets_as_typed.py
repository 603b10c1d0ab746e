"""A Secret as people mistype it, and a value where kustomize, a fix or the diff would repeat it."""

import json

import pytest

from bot.core.commands.build import render
from tests.repos import check, cluster, manifest, tree

VALUE = "hunter2_pass"
IDENTITY = "apiVersion: v1\nmetadata: {name: a, namespace: default}\n"


def secret(body):
    return {"apps/s.yaml": manifest("Secret", "login", body=body)}


def env_file(data):
    return {
        "apps/kustomization.yaml": "namespace: default\nsecretGenerator: [{name: a, envs: [env]}]",
        "apps/env": data,
    }


AS_JSON = json.dumps(
    {"stringData": {"a": "x"}, "metadata": {"name": "x"}, "apiVersion": "v1", "kind": "Secret"}, indent=4
)
SLIPS = {
    "JSON": {"apps/s.yaml": AS_JSON.replace('"a": "x"', f'"a": "x",\n"a": "{VALUE}"')},
    "indented as a whole": {"apps/s.yaml": f"  kind: Secret\n  data:\n    a: x\n  b: {VALUE}: x\n"},
    "a kind in lower case": {"apps/s.yaml": f"stringData: {{a: {VALUE}}}\nkind: secret\n{IDENTITY}"},
    "a kind in the plural": {"apps/s.yaml": f"stringData: {{a: {VALUE}}}\nkind: Secrets\n{IDENTITY}"},
    "no kind": {"apps/s.yaml": f"stringData: {{a: {VALUE}}}\n{IDENTITY}"},
    "a space before the colon": {"apps/s.yaml": f"kind : Secret\ndata:\n  1: {VALUE}\n{IDENTITY}"},
    "no space after the colon": secret(f"stringData: {{a:{VALUE}}}\n"),
    "slipped under metadata": secret(f"  stringData:\n    a: {VALUE}\n"),
    "a tag": secret(f"stringData:\n  a: !!int {VALUE}\n"),
    "an env file written as YAML": env_file(f"B: {VALUE}\n"),
    "an env file in Latin-1": env_file(f"A={VALUE}é\n".encode("latin-1")),
    "a patch that fails": secret("")
    | cluster(spec=f"patches:\n- target: {{kind: Secret}}\n  patch: '[{{op: add, path: /a/b, value: {VALUE}}}]'"),
    "a fix that copies a variable": cluster(spec="postBuild: {substituteFrom: [{kind: Secret, name: vars}]}")
    | {
        "clusters/prod/vars.yaml": manifest("Secret", "vars", "flux-system", "stringData: {A: hunter2}\n"),
        "apps/a.yaml": manifest("ConfigMap", "a", "${A}"),
        "apps/b.yaml": manifest("ConfigMap", "b", None),
    },
    "a password in a URL": {"apps/kustomization.yaml": f"resources: ['https://me:{VALUE}@example.com/a/b//c?ref=v1']"},
}


@pytest.mark.parametrize("slip", SLIPS)
def test_the_value_shows_nowhere(slip):
    files = cluster() | SLIPS[slip]
    report = check(files, cluster() | {"apps/old.yaml": manifest("ConfigMap", "old")})
    assert report.findings or report.unchecked
    shown = repr((report, render(tree(files))))
    assert [form for form in ("hunter2", "104 117 110") if form in shown] == []
