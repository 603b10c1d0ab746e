"""kustomize sees only a staged copy: no link, no remote entry, no path that leaves the tree."""

import json
import socket

import pytest

from bot.core.analysis.analyse import analyse
from bot.core.commands.build import render
from bot.core.source.directory import read_directory
from tests.repos import cluster, manifest, places, tree


def builtin(kind, **fields):
    return json.dumps({"apiVersion": "builtin", "kind": kind, "metadata": {"name": "x"}} | fields)


def ways_to_name(path):
    """Every field through which kustomize loads a file."""
    plugins = [
        builtin("PatchTransformer", path=path),
        builtin("PatchTransformer", PATH=path),
        builtin("PatchStrategicMergeTransformer", paths=[path]),
        builtin("ReplacementTransformer", replacements=[{"path": path}]),
        builtin("ValueAddTransformer", targetFilePath=path),
    ]
    plain = [
        *({field: [path]} for field in ("resources", "bases", "components", "crds", "configurations", "reſourceſ")),  # noqa: RUF001
        *({field: [path]} for field in ("generators", "transformers", "validators", "patchesStrategicMerge")),
        *({field: [{"Path": path}]} for field in ("patches", "patchesJson6902", "replacements")),
        *(
            {"configMapGenerator": [{"name": "x", key: value}]}
            for key, value in (("files", [f"k={path}"]), ("envs", [path]), ("env", path))
        ),
        {"secretGenerator": [{"name": "x", "files": [path]}]},
        {"openapi": {"path": path}},
        *({"transformers": [plugin]} for plugin in plugins),
        {"generators": [builtin("ConfigMapGenerator", files=[path])]},
    ]
    ways = [{"apps/a/kustomization.yaml": json.dumps(each)} for each in plain]
    ways.append({"apps/a/kustomization.yaml": f"<<: {{resources: ['{path}']}}"})
    listed = json.dumps({"apiVersion": "v1", "kind": "List", "items": [json.loads(plugins[0])]})
    ways.append({"apps/a/kustomization.yaml": "transformers: [t.yaml]", "apps/a/t.yaml": listed})
    patch = {
        "target": {"kind": "PatchTransformer"},
        "patch": json.dumps([{"op": "add", "path": "/path", "value": path}]),
    }
    ways.append(
        {
            "apps/a/kustomization.yaml": "transformers: [../../made]",
            "made/kustomization.yaml": json.dumps({"resources": ["t.yaml"], "patches": [patch]}),
            "made/t.yaml": builtin("PatchTransformer"),
        }
    )
    return ways


@pytest.mark.parametrize("lead", ["", "../" * 30])
def test_no_field_reads_a_file_outside_the_tree(tmp_path, lead):
    canary = tmp_path / "canary.yaml"
    canary.write_text(manifest("ConfigMap", "canary-contents"))
    for files in ways_to_name(lead + str(canary)):
        report = analyse(tree(cluster() | files))
        assert ["outside the repository" in str(each.message) for each in report.errors] == [True], files
        assert "canary-contents" not in repr(report)


def test_no_field_reaches_a_url():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setblocking(False)
        for files in ways_to_name(f"http://127.0.0.1:{listener.getsockname()[1]}/x.yaml"):
            report = analyse(tree(cluster() | files))
            assert any("was not fetched" in str(each.reason) for each in report.unchecked), files
        with pytest.raises(BlockingIOError):
            listener.accept()


def test_links_are_left_out_as_flux_leaves_them_out(tmp_path):
    files = cluster() | {"apps/kustomization.yaml": "resources:\n  - file.yaml\n  - directory/a.yaml\n"}
    for path, text in (
        {f"repo/{path}": text for path, text in files.items()} | {"out/a.yaml": manifest("ConfigMap", "canary")}
    ).items():
        (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / path).write_text(text)
    (tmp_path / "repo/apps/file.yaml").symlink_to(tmp_path / "out/a.yaml")
    (tmp_path / "repo/apps/directory").symlink_to(tmp_path / "out")

    rendering = render(read_directory(tmp_path / "repo"))

    assert places(rendering.failures) == [f"error missing-file apps/kustomization.yaml:{line}" for line in (2, 3)]
    assert all("symbolic link" in str(each.notes[0]) for each in rendering.failures)
    assert "canary" not in repr(rendering)
