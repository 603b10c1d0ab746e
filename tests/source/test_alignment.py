from hypothesis import given, settings
from hypothesis import strategies as st

from bot.core.source.alignment import aligned

runs = st.lists(st.tuples(st.integers(0, 900), st.integers(1, 200)), max_size=6)
items = runs.map(lambda each: [item for start, length in each for item in range(start, start + length)])


@settings(deadline=None, max_examples=60, derandomize=True)
@given(items, items)
def test_the_stretches_cover_both_sides_and_equal_ones_are_equal(old, new):
    stretches = list(aligned(old, new))
    assert [at for before, _, _ in stretches for at in before] == list(range(len(old)))
    assert [at for _, after, _ in stretches for at in after] == list(range(len(new)))
    for before, after, is_equal in stretches:
        assert not is_equal or [old[at] for at in before] == [new[at] for at in after]


def test_scattered_edits_to_a_long_text_stay_small():
    old = [line for number in range(5000) for line in (f"id: {number}", "{", "source: a", "}")]
    new = [line.replace("source: a", "source: b") for line in old]
    assert sum(len(before) for before, _, is_equal in aligned(old, new) if not is_equal) == 5000


def test_a_long_text_with_no_unique_line_is_still_aligned():
    old = ["first", *(["a", "b", "c"] * 500), "last"]
    new = ["start", *(["a", "b", "x"] * 500), "end"]
    assert sum(len(each.old) for each in aligned(old, new) if each.is_equal) == 1000
