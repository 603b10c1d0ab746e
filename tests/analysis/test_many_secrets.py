"""The shortcuts for many Secrets, and for many fixes in one file, give what the plain way gives."""

import subprocess
from difflib import unified_diff

from hypothesis import given
from hypothesis import strategies as st

from bot.core.analysis.presenting.hunks import patch
from bot.core.analysis.redaction.lines import around_edits, masked_lines
from bot.core.analysis.redaction.masks import Needles
from bot.core.source.edits import Edit, apply_edits
from bot.core.source.text import Text
from tests.repos import check, cluster, fixed, manifest

PIECES = st.sampled_from(
    [
        "---\n",
        "---\n" + manifest("ConfigMap", "c", body="data:\n  a: b\n"),
        "---\n" + manifest("Secret", "s", body="stringData:\n  a: b\n"),
        "  c: d\n",
        "# kind: Secret\n",
        "# data:\n#   e: f\n",
    ]
)


@given(st.sets(st.text("ab", max_size=7), max_size=8), st.text("ab", max_size=30), st.sampled_from([0, 200]))
def test_needles_are_found_wherever_they_are(needles, text, more):
    found = Needles(needles | {f"absent{number}" for number in range(more)}).spans(text)
    expected = [(at, at + len(it)) for it in needles if it for at in range(len(text)) if text.startswith(it, at)]
    assert sorted(found) == sorted(expected)


@given(st.lists(PIECES, min_size=1, max_size=12), PIECES | st.just(""), st.data())
def test_an_edited_line_is_masked_in_its_part_as_in_the_whole_file(pieces, written, data):
    text = Text("".join(pieces))
    line = data.draw(st.integers(1, len(text.lines)))
    edit = Edit("a.yaml", text.start_of(line), text.start_of(line + 1), written)
    above, part, edits = around_edits(text, [edit], 3)
    in_part, in_whole = (masked_lines(Text(apply_edits(it.chars, its))) for it, its in ((part, edits), (text, [edit])))
    first, last = max(line - 4, 0), line + written.count("\n") + 2
    assert in_part[first - above : last - above] == in_whole[first:last]


@given(st.lists(st.sampled_from(["kept"] * 6 + ["removed", "added", "changed"]), min_size=1, max_size=40))
def test_a_patch_is_as_difflib_writes_it(fates):
    before = [f"{at}\n" for at, fate in enumerate(fates) if fate != "added"]
    after = [f"{at}{'' if fate == 'kept' else '!'}\n" for at, fate in enumerate(fates) if fate != "removed"]
    assert patch("f", before, after) == "".join(unified_diff(before, after, "a/f" if before else "/dev/null", "b/f"))


def test_the_patches_of_fixes_far_down_a_file_apply(tmp_path):
    text = "---\n".join(manifest("ConfigMap", f"c{it}", body="Data:\n  a: b\n") for it in range(6))
    files = cluster() | {"apps/a.yaml": text}
    (path := tmp_path / "apps/a.yaml").parent.mkdir()
    path.write_text(text)
    for number, finding in enumerate(check(files).findings):
        assert finding.fix.hunks[0].line == finding.line == 6 + 8 * number
        assert f"\n@@ -{finding.line - 3}," in finding.fix.patch
        subprocess.run(["git", "apply"], input=finding.fix.patch.encode(), cwd=tmp_path, check=True)
    assert path.read_text() == fixed(files)["apps/a.yaml"]
