"""The manual's links lead somewhere, and its examples are ones that preflux takes."""

import re
from pathlib import Path

import pytest

from bot.cli.main import preflux

ROOT = Path(__file__).parents[1]
PAGES = {page: page.read_text(encoding="utf-8") for page in sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])}
FENCED = re.compile(r"^ *```(\w*)\n(.*?)^ *```", re.DOTALL | re.MULTILINE)
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def anchors(page):
    headings = re.findall(r"^#+ (.+)", FENCED.sub("", PAGES[page]), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@each_page
def test_every_link_leads_to_a_file_and_a_heading(page):
    prose = re.sub(r"`[^`\n]*`", "", FENCED.sub("", PAGES[page]))
    links = re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", prose)
    targets = [((page.parent / path).resolve() if path else page, anchor) for path, anchor in links]
    assert [
        (path, anchor) for path, anchor in targets if not path.exists() or (anchor and anchor not in anchors(path))
    ] == []


def test_the_readme_lists_every_page():
    listed = {ROOT / path for path in re.findall(r"\]\(([\w/-]+\.md)\)", PAGES[ROOT / "README.md"])}
    assert listed == PAGES.keys() - {ROOT / "README.md"}


def test_every_command_has_the_flags_that_the_manual_gives_it():
    uses = [
        use
        for text in PAGES.values()
        for use in re.findall(rf"\bpreflux ({'|'.join(preflux.commands)})\b([^`#\n]*)", text)
    ]
    shown = {(command, flag) for command, rest in uses for flag in re.findall(r"--[a-z-]+", rest)}
    known = {
        (name, flag) for name, command in preflux.commands.items() for each in command.params for flag in each.opts
    }
    assert shown
    assert shown <= known


def test_the_manual_names_only_variables_that_preflux_reads():
    source = "".join(path.read_text(encoding="utf-8") for path in ROOT.glob("bot/**/*.py"))
    named = {name for text in PAGES.values() for name in re.findall(r"\bPREFLUX_[A-Z_]+", text)}
    assert named
    assert named <= set(re.findall(r"\bPREFLUX_[A-Z_]+", source))
