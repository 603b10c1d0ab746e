import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bot.core.source import round_trip
from bot.core.source.document import read_document, read_documents
from bot.core.source.nodes import descendants, to_data
from bot.core.source.scalars import Dialect
from bot.core.source.tree import Blob

thorough = settings(max_examples=300)


def value(text, dialect=Dialect.MANIFEST):
    return to_data(read_document(f"key: {text}").root, dialect)["key"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        *[(word, word) for word in ("yes", "off", "12:30", "=", "0.1.2", "1e400", "<<", "-x", ".")],
        *zip(("0755", "0o17", "089", "0x1F", "0b11", "1_000", "+1"), (493, 15, 89, 31, 3, 1000, 1), strict=True),
        *zip(("1e3", "1.0", "1.10", ".5", "True", "~", ""), (1000, 1, 1.1, 0.5, True, None, None), strict=True),
        ("!!str 1", "1"),
        ("'1'", "1"),
    ],
)
def test_scalars_have_the_types_that_kustomize_gives_them(text, expected):
    assert (value(text), type(value(text))) == (expected, type(expected))


def test_yaml_1_1_has_more_booleans():
    assert [value(word, Dialect.YAML_1_1) for word in ("yes", "Off", "n", "oN")] == [True, False, False, "oN"]


def test_own_keys_win_over_merged_ones_and_the_first_merge_over_the_second():
    data = to_data(read_document("a: &a {x: 1, y: 1}\nb: &b {y: 2, z: 2}\nc: {x: 3, <<: [*a, *b]}").root)
    assert data["c"] == {"x": 3, "y": 1, "z": 2}


def test_a_broken_document_hides_no_other():
    documents = read_documents("a: 1\n--- # next\nb: [\n---\nc: 3\n")
    assert [to_data(each.root) for each in documents] == [{"a": 1}, None, {"c": 3}]
    assert [each.problem is not None for each in documents] == [False, True, False]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_lines_are_those_of_git(encoding):
    blob = Blob.of('é: "😀\u2028x"\r\nkey: value\r\n'.encode(encoding))
    _, found = blob.documents[0].root.entries()["key"]
    assert (blob.text.chars[found.start : found.end], blob.text.line_of(found.start)) == ("value", 2)
    assert blob.editable


def test_bytes_that_are_not_utf_8_are_a_problem_at_their_place():
    blob = Blob.of("a: 1\nb: café\n".encode("latin-1"))
    assert blob.text.line_of(blob.documents[0].problem.offset) == 2
    assert not blob.editable


def test_an_alias_bomb_and_deep_nesting_are_past_a_limit():
    bomb = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40))
    chain = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(400))
    assert [read_document(text).problem.past_limit for text in (bomb, chain, "[" * 900 + "]" * 900)] == [True] * 3


PIECES = [
    *"ab1:-?,[]{}#&*!|>'\"%@ \t\n\r\\<\ufeff\x85é\0",
    ": ",
    "\n  ",
    "\n- ",
    "---\n",
    "...",
    "<<: ",
    "&a ",
    "*a",
    "!!",
]


@thorough
@given(st.lists(st.sampled_from(PIECES), max_size=40).map("".join))
def test_no_text_crashes_the_reader(text):
    for document in read_documents(text):
        to_data(document.root)
        nodes = descendants(document.root) if document.root else []
        assert all(0 <= node.start <= node.end <= len(text) for node in nodes)


WORDS = st.text() | st.lists(st.sampled_from([*PIECES, "yes", "0", "null", "1e3"]), max_size=4).map("".join)


@thorough
@given(WORDS)
def test_what_is_written_reads_back_the_same(text):
    forms = [round_trip.as_json({"key": text}).decode(), round_trip.dump({"key": text})]
    assert [to_data(read_document(form).root, Dialect.YAML_1_1) for form in forms] == [{"key": text}] * 2


def test_quotes_are_double_unless_the_text_holds_a_backslash_or_one():
    assert [round_trip.quoted(text) for text in ("it's", "a\\d", 'it\'s "x"')] == ['"it\'s"', "'a\\d'", "'it''s \"x\"'"]
