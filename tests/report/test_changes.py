"""The rendered diff in a summary, and in a terminal."""

import re

from click import unstyle
from hypothesis import given

from bot.core.analysis.diff.changes import Affected, Bump, Change, Changes, Deployed, Passage, Remark, Risk, Subject
from bot.core.analysis.report import Ignored, Unchecked
from bot.core.message import msg
from bot.report.markdown.summary import summary
from bot.report.text.rendered_diff import changes_as_text
from bot.report.wording import RISK_LABELS
from tests.github.reports import finding, fix, report
from tests.report.test_markdown import hostile, tokens


def change(name, lines=("+a: b",), kind="ConfigMap"):
    return Change("changed", (Subject("prod", kind, name),), (Passage("data", lines),))


@given(hostile, hostile)
def test_a_strangers_text_is_only_ever_code(one, other):
    subjects = (Subject(one, other, one, other), Subject(other, one, other))
    changes = Changes(
        (Bump("image", one, other, one, (other,), (Deployed(one, (other,)),)),),
        (Change("changed", subjects, (Passage(f"a{one}", (f"+{other}", f" b{one}")),)),) * 8,
        unseen=(Remark(msg("{} is unseen", one), (other,)),),
        kustomizations=(Affected(one, 1, ()), Affected(other, 2, (one,))),
        risks=(Risk("crd", msg("{} changes", one), (other,)),) * 2,
    )
    parsed = list(tokens(summary(report(changes=changes))))
    assert not [token for token in parsed if "STRANGER" in token.content and token.type not in ("code_inline", "fence")]
    picture, *diffs = (token for token in parsed if token.type == "fence")
    assert [(each.info, each.content.count("\n")) for each in diffs] == [("diff", 3)] * 8
    for line in picture.content.splitlines()[1:]:
        assert re.fullmatch(r'  k\d( --> k\d|\["([A-Za-z0-9/-]|#\d+;)*<br>\d objects?"\])', line)
    assert unstyle(changes_as_text(changes)).replace("\n", "").isprintable()


def test_a_line_of_context_starts_no_workflow_command():
    text = unstyle(changes_as_text(Changes(objects=(change("a", (" ::error::x", " ##[error]x")),))))
    assert not re.search(r"^\s*::|##\[", text, re.MULTILINE)


def test_one_kustomization_needs_no_picture():
    changes = Changes(objects=(change("a"),), kustomizations=(Affected("apps", 1, ()),))
    assert "mermaid" not in summary(report(changes=changes))


def test_a_long_change_leaves_room_for_the_next():
    text = summary(report(changes=Changes(objects=(change("long", ("+a: b",) * 9999), change("short")))))
    assert "9960 more lines did not fit.\n\n**Changed** ConfigMap `short`" in text


def test_a_huge_diff_fits_after_the_findings_and_accounts_for_everything():
    wide = "語" * 900
    changes = Changes(
        (Bump("image", wide, wide, wide, (wide,)),) * 900,
        tuple(change(f"map-{number}", (f"+{wide}",) * (number % 50 + 1)) for number in range(3000)),
        unseen=(Remark(msg("{}", wide), (wide,)),) * 900,
        kustomizations=tuple(Affected(f"{wide}{number}", 1, ()) for number in range(900)),
        risks=tuple(Risk(kind, msg("{}", "語" * 300), ("prod",)) for kind in RISK_LABELS for _ in range(90)),
    )
    many = tuple(finding(f"語{number}" * 30, fix=fix()) for number in range(900))
    crowded = {
        "existing": many,
        "ignored": tuple(Ignored(each, "a reason", is_new) for each in many for is_new in (True, False)),
        "unchecked": tuple(Unchecked("gap", msg("{}", "語" * 50), number % 2 == 0) for number in range(900)),
        "assumptions": (msg("{} is here", "語" * 50),) * 900,
    }
    for text in (summary(report(many[0], changes=changes)), summary(report(*many, changes=changes, **crowded))):
        assert len(text.encode()) < 62_000
        assert text.index("has no namespace") < text.index("**Risks not known:**") < text.index("### What changes")
        unlisted = re.search(r"(\d+) of those are not listed", text)
        assert text.count("`map-") + int(unlisted[1]) == 3000


def test_only_what_this_change_leaves_unchecked_is_in_view():
    gaps = Unchecked("old", msg("it is remote"), is_preexisting=True), Unchecked("new", msg("it is remote"))
    in_view, _, away = summary(report(unchecked=gaps)).partition("<details>")
    assert ("`new`" in in_view, "`old`" in in_view, "`old`" in away) == (True, False, True)
