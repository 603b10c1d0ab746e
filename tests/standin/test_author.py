import pytest

from standin.author import CannotApplyError


def suggest(pull, first, last, text):
    place = {"path": "a.yaml", "start_line": first if first < last else None, "line": last}
    pull.comments.append(place | {"body": f"Try:\n\n```suggestion\n{text}```\n"})


def test_a_batch_keeps_the_files_line_endings(world):
    pull = world.author.open_pull({"a.yaml": "a\r\nb\r\nc\r\nd"})
    suggest(pull, 1, 2, "")
    suggest(pull, 4, 4, "d\ne\n")
    assert world.author.commit_suggestions(pull) == {"a.yaml": b"c\r\nd\r\ne"}


@pytest.mark.parametrize("suggestions", [[], [(1, 1, "a\n")], [(1, 2, "x\n"), (2, 2, "y\n")]])
def test_no_suggestion_an_idle_one_or_two_that_overlap_cannot_be_committed(world, suggestions):
    pull = world.author.open_pull({"a.yaml": "a\nb\n"})
    for suggestion in suggestions:
        suggest(pull, *suggestion)
    with pytest.raises(CannotApplyError):
        world.author.commit_suggestions(pull)


def test_a_suggestion_may_follow_deleted_lines_but_not_span_them(world):
    world.author.commit_to_main({"a.yaml": "a\nold\nc\n"})
    suggest(pull := world.author.open_pull({"a.yaml": "a\nb\nc\n"}), 1, 2, "x\n")
    with pytest.raises(CannotApplyError, match="deleted lines"):
        world.author.commit_suggestions(pull)
    pull.comments.clear()
    suggest(pull, 2, 3, "x\n")
    assert world.author.commit_suggestions(pull) == {"a.yaml": b"a\nx\n"}


def test_a_push_moves_a_comment_or_outdates_it(world):
    pull = world.author.open_pull({"a.yaml": "a\nb\nc\n"})
    suggest(pull, 1, 2, "x\n")
    suggest(pull, 3, 3, "y\n")
    world.author.push(pull, {"a.yaml": "new\na\nb\nchanged\n"})
    assert [(comment["start_line"], comment["line"]) for comment in pull.comments] == [(2, 3), (None, None)]
    assert world.author.suggestions(pull) == pull.comments[:1]


def test_a_resolved_suggestion_cannot_be_committed(world):
    suggest(pull := world.author.open_pull({"a.yaml": "a\n"}), 1, 1, "x\n")
    pull.comments[0]["resolved"] = True
    with pytest.raises(CannotApplyError):
        world.author.commit_suggestions(pull)
