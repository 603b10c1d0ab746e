"""The rendered diff of two small repositories, as a terminal shows it."""

from click import unstyle

from bot.core.commands.diff import preview
from bot.report.text.rendered_diff import changes_as_text
from tests.repos import tree


def changes(base, edits):
    return preview(tree(base | edits), tree(base)).changes


def shown(base, edits):
    return unstyle(changes_as_text(changes(base, edits)))


def actions(base, edits):
    return sorted(
        {
            f"{change.action} {each.kind} {each.name}"
            for change in changes(base, edits).objects
            for each in change.subjects
        }
    )
