from hypothesis import given
from hypothesis import strategies as st

from bot.github.plan.review import suggestions_for
from bot.github.state.diff import Diff, Lines
from tests.github.reports import fix, hunk

lines = st.lists(st.sampled_from(["a", "b", "c", ""]), max_size=7).map(tuple)


@given(lines.filter(bool), lines, st.frozensets(st.integers(1, 8)))
def test_the_suggestions_together_are_the_fix_and_none_spans_a_deletion(old, new, after_deletions):
    diff, result = Diff({}, {"a": after_deletions}), list(old)
    for part in reversed(suggestions_for(fix(hunk("a", 1, old, new)), diff)):
        covered, replacement = slice(part.lines.first - 1, part.lines.last), part.block.split("\n")[1:-1]
        assert not diff.deletes_within(part.lines)
        assert result[covered] != replacement
        result[covered] = replacement
    assert tuple(result) == new


def test_deletions_are_read_from_githubs_patches():
    patch = "@@ -1,3 +1,3 @@\n a\n-b\n+c\n+-d\n@@ -9,2 +10,2 @@\n e\n-f\n\\ No newline at end of file\n+f"
    diff = Diff.of([{"filename": "a", "patch": patch}])
    assert [line for line in range(15) if diff.deletes_within(Lines("a", line, line + 1))] == [1, 10]
