"""Files are followed across renames without comparing each with all."""

from bot.core.source import renames as module
from bot.core.source.renames import origins
from tests.repos import manifest, tree


def test_many_moved_and_edited_files_each_find_their_origin_among_a_few(monkeypatch):
    compared, size = [], module._size
    monkeypatch.setattr(module, "_size", lambda lines: compared.append(lines) or size(lines))
    base = {f"old/{n}.yaml": manifest("ConfigMap", f"c{n}", body="data: {a: blue}\n") for n in range(600)}
    head = {f"new/x{n}.yaml": manifest("ConfigMap", f"c{n}", body="data: {a: red}\n") for n in range(600)}
    assert origins(tree(head), tree(base)) == {f"new/x{n}.yaml": f"old/{n}.yaml" for n in range(600)}
    assert len(compared) < 600 * 100


def test_identical_files_go_by_their_paths():
    base, head = ({f"{top}/{n}/base/kustomization.yaml": "resources: [a]\n" for n in range(100)} for top in ("a", "b"))
    found = origins(tree(dict(reversed(head.items()))), tree(base))
    assert found == dict(zip(head, base, strict=True))


def test_identical_files_with_unrelated_names_each_get_an_origin_of_their_own():
    base, head = ({f"{prefix}{n}.yaml": "resources: [a]\n" for n in range(100)} for prefix in ("a", "b"))
    assert sorted(origins(tree(head), tree(base)).values()) == sorted(base)


def test_an_unrelated_file_has_no_origin():
    assert origins(tree({"b.yaml": "resources: [a]\n"}), tree({"a.yaml": manifest("ConfigMap", "c")})) == {}
