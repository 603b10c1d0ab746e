"""The trimmed OpenAPI schema gives the bytes that kustomize's own does."""

import json
from functools import cache

import pytest

from bot.core.flux.build.kustomize import SCHEMA_PATH
from bot.core.source.tree import Tree
from bot.core.tools.process import Build, carry_out
from bot.core.tools.programs import KUSTOMIZE
from scripts.merge_keys import built_in_definitions, trimmed
from tests.repos import cluster, deployment, rendered

definitions = cache(built_in_definitions)
CUSTOM = {"x-kubernetes-group-version-kind": [{"group": "example.com", "version": "v1", "kind": "Custom"}]}


def filled(schema, mark, above=()):
    """A value with every list that the schema allows. One item of each is the same whatever the mark."""
    if name := schema.get("$ref"):
        return mark if name in above else filled(definitions()[name], mark, (*above, name))
    if "items" in schema:
        keys = schema.get("x-kubernetes-list-map-keys") or [schema.get("x-kubernetes-patch-merge-key", "name")]
        item = filled(schema["items"], mark, above)
        if not isinstance(item, dict):
            return [mark, "shared"]
        return [
            item | dict.fromkeys(keys, "shared"),
            dict.fromkeys(keys, mark),
            dict.fromkeys(keys, mark) | {keys[0]: "half"},
        ]
    if "additionalProperties" in schema:
        return {"any": filled(schema["additionalProperties"], mark, above)}
    fields = {name: filled(field, mark, above) for name, field in schema.get("properties", {}).items()}
    return (
        {name: value for name, value in fields.items() if value != mark or name == "name"} | {mark: "1"}
        if fields
        else mark
    )


def objects(mark):
    deployment_like = definitions()["io.k8s.api.apps.v1.Deployment"] | CUSTOM
    for name, schema in [*definitions().items(), ("custom", deployment_like)]:
        for kind in schema.get("x-kubernetes-group-version-kind", [])[:2]:
            if isinstance(data := filled(schema, mark, (name,)), dict) and not kind["kind"].endswith("List"):
                metadata = {"name": "one", "finalizers": [mark], "ownerReferences": [{"uid": mark}]}
                version = f"{kind['group']}/{kind['version']}".lstrip("/")
                yield data | {"apiVersion": version, "kind": kind["kind"], "metadata": metadata}


@cache
def built(schema):
    files = {f"{mark}.yaml": "\n---\n".join(map(json.dumps, objects(mark))) for mark in ("old", "new")}
    kustomization = {"resources": ["old.yaml"], "patches": [{"path": "new.yaml"}], "namespace": "placed"}
    if schema:
        files["schema.json"], kustomization["openapi"] = schema, {"path": "schema.json"}
    files["kustomization.yaml"] = json.dumps(kustomization)
    outcome = carry_out(
        Build(KUSTOMIZE, ("build", "."), Tree.of({name: text.encode() for name, text in files.items()}))
    )
    assert outcome.error is None
    return outcome.output


def test_every_list_of_every_built_in_kind_is_patched_alike():
    assert built(None).count("\n---\n") > 90
    assert built(SCHEMA_PATH.read_text()) == built(None)
    assert built(SCHEMA_PATH.read_text().replace('"mountPath"', '"name"')) != built(None)


def test_the_schema_is_that_of_the_pinned_kustomize():
    assert json.loads(SCHEMA_PATH.read_text()) == trimmed(definitions())


@pytest.mark.parametrize(("choice", "names"), [("", ["side", "main"]), ("openapi: {path: own.json}\n", ["side"])])
def test_a_kustomizations_own_schema_wins(choice, names):
    patch = deployment().replace("name: main", "name: side")
    files = {
        "apps/kustomization.yaml": f"resources: [web.yaml]\npatches: [{{path: patch.yaml}}]\n{choice}",
        "apps/web.yaml": deployment(),
        "apps/patch.yaml": patch,
        "apps/own.json": '{"definitions": {}}',
    }
    containers = rendered(cluster() | files)["Deployment/web"]["spec"]["template"]["spec"]["containers"]
    assert [each["name"] for each in containers] == names
