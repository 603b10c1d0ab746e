"""The comparison of updates can fail, and its edits come from the schema that it is given."""

from benchmarks.conformance.updates.compare import Outcome, judged, shortfalls
from benchmarks.conformance.updates.mutations import mutations
from benchmarks.conformance.updates.truth import Update

CLASS = {"apiVersion": "node.k8s.io/v1", "kind": "RuntimeClass", "metadata": {"name": "a"}, "handler": "runsc"}
EDITED = CLASS | {"handler": "kata"}


def test_a_false_error_or_a_miss_falls_short():
    (agreed,) = judged([Update("set handler", CLASS, EDITED, "field is immutable")])
    assert (agreed.severity, shortfalls([agreed])) == ("error", [])
    assert shortfalls([agreed, Outcome(Update("", CLASS, EDITED, None), "error")]) == ["false errors on updates"]
    assert shortfalls([agreed, Outcome(agreed.update, None)]) == ["under 95% of refused updates reported"]


def test_each_field_is_dropped_changed_added_and_written_out():
    schema = {"properties": {"handler": {"type": "string"}, "mode": {"enum": ["Fast", "Slow"]}}}
    assert dict(mutations(CLASS, CLASS | {"mode": "Slow"}, schema, {})) == {
        "write out mode": CLASS | {"mode": "Slow"},
        "add mode: Fast": CLASS | {"mode": "Fast"},
        "drop handler": {key: value for key, value in CLASS.items() if key != "handler"},
        "set handler to runscx": CLASS | {"handler": "runscx"},
    }


def test_another_rules_error_on_an_object_that_the_server_created_is_a_false_one():
    (outcome,) = judged([Update("set handler", CLASS, CLASS | {"handler": "Not a name"}, "field is immutable")])
    assert outcome.other_error == "refused-value"
    assert "false errors on updates" in shortfalls([outcome])
