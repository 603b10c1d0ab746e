import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bot.core.kube.schemas.shape import KEYWORDS
from tests.schemas.objects import UNKNOWN, check, crd, manifest, verdicts

TEXT = {"type": "string"}
PRESERVES = {"x-kubernetes-preserve-unknown-fields": True}
EMBEDDED = {"x-kubernetes-embedded-resource": True}


def record(**fields):
    return {"type": "object", "properties": fields}


def array(items, **keywords):
    return {"type": "array", "items": items} | keywords


KEYED = array(record(a=TEXT, b=TEXT | {"default": "x"})) | {
    "x-kubernetes-list-type": "map",
    "x-kubernetes-list-map-keys": ["a", "b"],
}


@pytest.mark.parametrize(
    ("schema", "spec", "expected"),
    [
        (record(a=TEXT), {"b": 1}, ["spec.b UNKNOWN_FIELD"]),
        ({"type": "object"}, {"b": 1}, []),
        (record(a=TEXT) | PRESERVES, {"a": 1, "b": 1}, ["spec.a WRONG_TYPE"]),
        (record(a=record(b=TEXT)) | PRESERVES, {"a": {"c": 1}}, ["spec.a.c UNKNOWN_FIELD?"]),
        (record(a=TEXT) | {"additionalProperties": True}, {"b": None}, []),
        ({"type": "object", "additionalProperties": TEXT}, {"a": 1}, ["spec.a WRONG_TYPE"]),
        (record(a=TEXT) | EMBEDDED, {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "one"}}, []),
        (
            PRESERVES | EMBEDDED,
            {"kind": "Pod", "metadata": {"label": {}}},
            ["spec.metadata.label UNKNOWN_FIELD", "spec.apiVersion REQUIRED"],
        ),
        (record(a=TEXT) | {"required": ["a"]}, {}, ["spec.a REQUIRED"]),
        (record(a=TEXT) | {"required": ["a"]}, {"${KEY}": "x"}, []),
        (record(a=TEXT | {"default": "x"}) | {"required": ["a"]}, {}, []),
        (TEXT, None, ["spec WRONG_TYPE"]),
        (TEXT | {"nullable": True}, None, []),
        (PRESERVES, None, []),
        ({"x-kubernetes-int-or-string": True, "pattern": "%$"}, 5, []),
        ({"x-kubernetes-int-or-string": True}, True, ["spec WRONG_TYPE"]),
        ({"type": "number"}, 1, []),
        (TEXT | {"pattern": r"(?i)^\pL+$"}, "Ünï", []),
        (TEXT | {"pattern": r"(?i)^\pL+$"}, "a1", ["spec INVALID"]),
        (TEXT | {"pattern": "b"}, "abc", []),
        (TEXT | {"pattern": "(?=b)"}, "a", []),
        (TEXT | {"maxLength": 2}, "éé", []),
        (TEXT | {"maxLength": 2}, "abc", ["spec INVALID"]),
        (array(TEXT, minItems=1), [], ["spec INVALID"]),
        ({"type": "integer", "minimum": 1}, 1, []),
        ({"type": "integer", "minimum": 1}, 0, ["spec INVALID"]),
        ({"type": "integer", "maximum": 9, "exclusiveMaximum": True}, 9, ["spec INVALID"]),
        (array(TEXT) | {"x-kubernetes-list-type": "set"}, ["a", "b", "a"], ["spec[2] DUPLICATE"]),
        (KEYED, [{"a": "1"}, {"a": "1", "b": "y"}, {"a": "1", "b": "x"}], ["spec[2] DUPLICATE"]),
    ],
)
def test_spec(schema, spec, expected):
    assert verdicts(manifest("example.com/v1", "Widget", spec=spec), crd(schema)) == expected


def test_metadata_is_that_of_every_object():
    widget = manifest("example.com/v1", "Widget", {"label": {}, "annotations": None}, status={"ready": True})
    assert verdicts(widget, crd(TEXT)) == ["metadata.label UNKNOWN_FIELD"]


_words = st.sampled_from(["a", "object", "array", "string", "integer", "map", "set", "byte", "int32", "(", "\ud800"])
_scalars = st.one_of(_words, st.none(), st.booleans(), st.integers(), st.floats(), st.just(UNKNOWN))


def _json(keys):
    return st.recursive(_scalars, lambda inner: st.lists(inner) | st.dictionaries(keys, inner), max_leaves=8)


_keywords = st.sampled_from([*KEYWORDS, "a", "$ref"])


@settings(derandomize=True, deadline=None, max_examples=200)
@given(st.dictionaries(_keywords, _json(_keywords), max_size=3), _json(_words))
def test_any_schema_and_any_value_give_a_verdict_on_that_value(schema, spec):
    found = check(manifest("example.com/v1", "Widget", spec=spec), crd(schema))
    assert all(one.field[0] == "spec" for one in found)
    assert check(manifest("example.com/v1", "Widget", spec=UNKNOWN), crd(schema)) == []
