from bot.core import validation_cache
from bot.core.disk_cache import DiskCache
from bot.core.kube.schemas.catalog import Schema
from bot.core.kube.schemas.fit import misfits
from bot.core.kube.schemas.shape import Shape
from bot.core.validation_cache import passes_kept_in, remembers_passes


def test_only_a_pass_is_remembered_and_it_outlives_the_run(tmp_path, monkeypatch):
    asked = []

    @remembers_passes
    def validate(data):
        asked.append(data["on"])
        return [] if data["on"] is True else ["not a boolean"]

    for _ in range(2):
        monkeypatch.setattr(validation_cache, "_passed", {})
        with passes_kept_in(DiskCache(tmp_path)):
            assert [validate({"on": value}) for value in (True, 1, True)] == [[], ["not a boolean"], []]
    assert repr(asked) == "[True, 1, 1]"


def test_a_pass_does_not_count_for_another_schema_of_the_kind():
    def schema(size):
        return Schema("example.com/v1", "Box", Shape({"type": "object", "properties": {"size": {"type": size}}}))

    assert not misfits(schema("integer"), {"size": 1})
    assert misfits(schema("string"), {"size": 1})
