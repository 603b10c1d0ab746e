import pytest
from msgspec.structs import replace

from bot.core.analysis.report import Ignored
from bot.github.plan.review import (
    MOST_FINDINGS_IN_A_REVIEW,
    DeleteComment,
    EditComment,
    EditReview,
    PostReview,
    plan_review,
)
from bot.github.state.conversation import Conversation, Review, ReviewComment, fingerprints_in, marked
from bot.github.state.diff import Diff, Lines
from tests.github.reports import finding, fix, hunk, report

PATH = "apps/a.yaml"
DIFF = Diff({PATH: (Lines(PATH, 1, 10), Lines(PATH, 20, 30))})


def plan(*findings, shown=None, head="a" * 40, diff=DIFF, **fields):
    return plan_review(report(*findings, **fields), head, diff, shown or Conversation())


def after(writes, shown=None):
    """What GitHub shows once the writes are made."""
    shown = shown or Conversation()
    reviews, comments = ({item.id: item for item in items} for items in (shown.reviews, shown.comments))
    for write in writes:
        match write:
            case PostReview():
                number = 1000 * (len(reviews) + 1)
                reviews[number] = Review(number, fingerprints_in(write.body), write.body, write.commit)
                for index, new in enumerate(write.comments, number + 1):
                    comments[index] = ReviewComment(index, *fingerprints_in(new.body), new.body, new.lines)
            case EditReview():
                reviews[write.id] = replace(
                    reviews[write.id], body=write.body, fingerprints=fingerprints_in(write.body)
                )
            case EditComment():
                comments[write.id] = replace(comments[write.id], body=write.body)
            case DeleteComment():
                del comments[write.id]
    return Conversation(*(tuple(x for x in items.values() if fingerprints_in(x.body)) for items in (reviews, comments)))


def test_a_clean_change_is_silent():
    assert plan() == []


def test_a_suggestion_stands_on_the_lines_that_it_replaces():
    [review] = plan(finding(line=3, fix=fix(hunk(line=5, old=("a", "b"), new=("c",)))))
    [comment] = review.comments
    assert comment.lines == Lines(PATH, 5, 6)
    assert "```suggestion\nc\n```" in comment.body
    assert "At `apps/a.yaml:3`" in comment.body


@pytest.mark.parametrize(
    "unfit",
    [
        fix(hunk(line=4), hunk(line=8)),
        fix(masked=True),
        fix(hunk(line=15)),
        fix(hunk(line=10, old=("a", "b"), new=("c", "d"))),
        fix(hunk(path="other.yaml")),
        fix(hunk(old=())),
        fix(hunk(old=("a",), new=("a",))),
        fix(hunk(new=("\u202e",))),
    ],
)
def test_a_fix_that_cannot_be_one_suggestion_is_shown_as_its_patch(unfit):
    [review] = plan(finding(fix=unfit))
    [comment] = review.comments
    assert comment.lines == Lines(PATH, 4, 4)
    assert "```diff" in comment.body
    assert "```suggestion" not in comment.body


def test_deletions_on_adjacent_lines_each_get_a_suggestion():
    one = finding("one", fix=fix(hunk(line=3, old=("a", "b"), new=("a",))))
    other = finding("other", line=5, fix=fix(hunk(line=4, old=("b", "c"), new=("b",))))
    [review] = plan(one, other)
    assert [(comment.lines, "```suggestion\n```" in comment.body) for comment in review.comments] == [
        (Lines(PATH, 4, 4), True),
        (Lines(PATH, 5, 5), True),
    ]


EDITED = Diff.of([{"filename": PATH, "patch": "@@ -1,4 +1,4 @@\n x\n-  a\n+a\n y\n-  b\n+b"}])
SLIPPED = finding(line=2, fix=fix(hunk(line=2, old=("a", "y", "b"), new=("  a", "y", "  b"))))


def test_a_fix_that_spans_deleted_lines_is_suggested_in_parts():
    [review] = plan(SLIPPED, diff=EDITED)
    assert [comment.lines for comment in review.comments] == [Lines(PATH, 2, 2), Lines(PATH, 4, 4)]
    assert [f"part {n} of 2" in comment.body for n, comment in enumerate(review.comments, 1)] == [True, True]
    assert plan(SLIPPED, diff=EDITED, shown=after([review])) == []


def test_once_one_part_is_committed_the_other_is_the_whole_fix():
    shown = after(plan(SLIPPED, diff=EDITED))
    first, second = shown.comments
    rest = finding(fix=fix(hunk(old=("b",), new=("  b",))))
    deletion, edit = plan(rest, diff=EDITED, shown=replace(shown, comments=(replace(first, lines=None), second)))
    assert (deletion, edit.id) == (DeleteComment(first.id), second.id)
    assert ("```suggestion\n  b\n" in edit.body, "part " in edit.body) == (True, False)


def test_a_part_is_never_suggested_without_the_others():
    shown = after(plan(SLIPPED, diff=EDITED))
    [edit] = plan(SLIPPED, diff=EDITED, shown=replace(shown, comments=shown.comments[:1]))
    [review] = plan_review(report(SLIPPED), "a" * 40, EDITED, Conversation(), most_comments=1)
    assert ["```diff" in each.body for each in (edit, *review.comments)] == [True, True]


def test_a_comment_is_cut_to_one_hunk():
    [review] = plan(finding(line=8, end_line=25))
    assert review.comments[0].lines == Lines(PATH, 8, 10)


def test_of_two_suggestions_that_overlap_one_is_offered():
    one, other = finding("one", fix=fix(hunk(line=3, old=("a", "b"), new=("c", "d")))), finding("other", fix=fix())
    [together] = plan(one, other)
    [later] = plan(other, one, shown=after(plan(one)))
    assert ["```suggestion" in comment.body for comment in (*together.comments, *later.comments)] == [
        True,
        False,
        False,
    ]


def test_a_finding_outside_the_diff_goes_in_the_body_with_its_patch():
    [review] = plan(finding(path="base.yaml", fix=fix(hunk(path="base.yaml"))))
    assert review.comments == ()
    assert "`base.yaml:4`" in review.body
    assert "```diff\n@@ -4 +4,2 @@\n+  namespace: shop\n```" in review.body


def test_what_was_posted_inline_or_in_a_body_is_not_posted_again():
    old = [finding(fix=fix()), finding("far", path="base.yaml")]
    shown = after(plan(*old))
    assert plan(*old, shown=shown, head="b" * 40) == []
    [review] = plan(*old, new := finding("new"), shown=shown, head="b" * 40)
    assert fingerprints_in(review.body) == (new.fingerprint,)


def test_a_repaired_finding_leaves_the_comments_and_the_body():
    kept = finding("kept", path="base.yaml")
    shown = after(plan(finding("inline"), finding("far", path="base.yaml"), kept))
    deletion, edit = plan(kept, shown=shown)
    assert deletion == DeleteComment(shown.comments[0].id)
    assert ("`kept`" in edit.body, "`far`" in edit.body, "1 error." in edit.body) == (True, False, True)


def test_a_comment_with_a_reply_stays_and_loses_its_suggestion():
    shown = after(plan(finding(fix=fix())))
    edit, _ = plan(shown=replace(shown, comments=(replace(shown.comments[0], has_replies=True),)))
    assert "repaired" in edit.body
    assert "> **ServiceAccount `web` has no namespace.**" in edit.body
    assert "suggestion" not in edit.body
    assert fingerprints_in(edit.body) == ()


@pytest.mark.parametrize(
    ("findings", "fields", "said"),
    [
        ([], {"ignored": (Ignored(finding(), "a webhook adds it", is_new=True),)}, "`a webhook adds it`"),
        ([], {"existing": (finding(),)}, "the base branch has this fault too"),
        ([finding("an error that hides it")], {}, "No longer reported"),
    ],
)
def test_a_finding_that_may_remain_is_not_called_repaired(findings, fields, said):
    shown = after(plan(finding()))
    shown = replace(shown, comments=(replace(shown.comments[0], has_replies=True),))
    *_, comment, review = plan(*findings, shown=shown, **fields)
    assert (said in comment.body, "repaired" in comment.body + review.body) == (True, False)


@pytest.mark.parametrize("path", [PATH, "base.yaml"])
def test_a_finding_that_comes_back_is_posted_again(path):
    shown = after(plan(finding(path=path)))
    shown = after(plan(shown=shown), shown)
    assert [type(write) for write in plan(finding(path=path), shown=shown)] == [PostReview]


def test_an_outdated_comment_swaps_its_suggestion_for_the_patch():
    shown = after(plan(found := finding(fix=fix())))
    [edit] = plan(found, shown=replace(shown, comments=(replace(shown.comments[0], lines=None),)))
    assert ("```suggestion" in edit.body, "```diff" in edit.body) == (False, True)


def test_a_comment_that_someone_deleted_moves_to_the_body():
    [edit] = plan(finding(), shown=replace(after(plan(finding())), comments=()))
    assert isinstance(edit, EditReview)
    assert "`web` has no namespace" in edit.body


def test_a_pull_request_has_at_most_thirty_comments():
    many = [finding(f"n{number}") for number in range(45)]
    [first] = plan(*many[:20])
    [second] = plan(*many, shown=after([first]))
    assert (len(first.comments), len(second.comments), second.body.count("has no namespace")) == (20, 10, 15)


def test_a_push_gets_one_review_however_much_it_breaks():
    many = [finding(f"{number}-{'語' * 200}", fix=fix()) for number in range(MOST_FINDINGS_IN_A_REVIEW + 7)]
    [review] = plan(*many)
    assert len(review.body.encode()) < 60_000
    assert "has 7 more findings" in review.body
    assert plan(*many, shown=after([review])) == []


def test_only_the_apps_own_marker_on_the_first_line_counts():
    def said(body, user):
        return {"id": 1, "body": body, "user": user, "commit_id": "a", "path": PATH, "line": 1}

    bot = {"login": "app[bot]", "type": "Bot"}
    items = [
        said(marked(["01"], "ours"), bot),
        said(marked(["02"], "copied"), {"login": "app[bot]", "type": "User"}),
        said(marked(["03"], "copied"), {"login": "other[bot]", "type": "Bot"}),
        said(marked(["04"], "by a deleted user"), None),
        said("quoted\n" + marked(["05"], ""), bot),
        said(None, bot),
    ]
    assert Conversation.of(items, items, "app[bot]").fingerprints == {"01"}


def test_hunks_are_read_from_githubs_patches():
    patch = "@@ -1 +1 @@\n-a\n+b\x0c@@ -7 +7 @@\n@@ -9,2 +9,3 @@ spec:\n @@ -1 +50 @@\n@@ -20,2 +20,0 @@"
    diff = Diff.of([{"filename": "a", "patch": patch}, {"filename": "large"}])
    assert [line for line in range(60) if diff.part_of(Lines("a", line, line))] == [1, 9, 10, 11]
    assert diff.part_of(Lines("large", 1, 1)) is None
