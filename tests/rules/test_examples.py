"""The examples in the rules' docstrings are true, and the rules page is made of them."""

import re
from textwrap import dedent

import pytest

from bot.core.analysis.context import Context
from bot.core.commands.fix import fixed_files
from bot.core.rules.registry import DOCS
from bot.report.markdown.finding import in_full
from scripts.rules_page import MARK, PAGE, rules_page
from tests.hosts import hosts  # noqa: F401
from tests.report.commands import commands_named
from tests.repos import check, cluster, manifest, places, tree

GIT_HOST = "https://git.example.com"
IMAGES = "registry.example.com/vendor/web"


def example(doc, heading, files):
    """`files` after a section. `# PATH` starts a whole file, and `@@ PATH` a diff of one."""
    section = re.search(rf"^{heading}:\n\n((?:(?: {{4}}.*)?(?:\n|\Z))+)", doc, re.MULTILINE)
    parts = re.split(r"^(#|@@) ([\w./-]*\.\w+)\n", dedent(section[1]) if section else "", flags=re.MULTILINE)
    for sign, path, text in zip(parts[1::3], parts[2::3], parts[3::3], strict=True):
        files = files | {path: text.strip() + "\n" if sign == "#" else patched(files[path], text)}
    return files


def patched(text, diff):
    old, new = ("".join(f"\n{line[1:]}" for line in diff.rstrip().split("\n") if line[0] != other) for other in "+-")
    text = "\n" + MARK.sub("", text)
    assert text.count(old + "\n") == 1, diff
    return text.replace(old + "\n", new + "\n")[1:]


def repositories(doc):
    """The files of the base, of the bad head and of the good one."""
    has_apps = re.search(r"^    (#|@@) app", doc.partition("\nBad:")[2], re.MULTILINE)
    before = example(doc, "Before", cluster() | ({} if has_apps else {"apps/README.md": ""}))
    bad = example(doc, "Bad", before)
    return before | {"apps/README.md": ""}, bad, example(doc, "Good", bad)


def marks(doc):
    """The findings that the example promises, each as path, line, severity and whether it has a fix."""
    return {
        (path, number, mark[1], bool(mark[2]))
        for path, text in repositories(doc)[1].items()
        for number, line in enumerate(text.splitlines(), start=1)
        if (mark := MARK.search(line))
    }


def with_ignore_comments(files, findings):
    """Each where its review comment says to put it."""
    for each in sorted(findings, key=lambda each: -each.line):
        told = re.search(r"above line (\d+) of `(.*?)`.*\n\n```yaml\n(.*)", in_full(each))
        lines = files[told[2]].split("\n")
        lines.insert(int(told[1]) - 1, told[3])
        files = files | {told[2]: "\n".join(lines)}
    return files


@pytest.mark.parametrize("rule", sorted(DOCS))
def test_bad_example_gives_the_marked_findings_and_good_one_none(rule, hosts):  # noqa: F811
    doc, access = DOCS[rule], hosts.access
    if GIT_HOST in doc:
        web = hosts.web()
        web.add_commit("vendor/operator", {"account.yaml": manifest("ServiceAccount", "operator")}, tag="v1.2.0")
        doc = doc.replace(GIT_HOST, web.url)
    if IMAGES in doc:
        registry = hosts.registry()
        for tag in ("v1.0.0", "v1.1.0"):
            registry.push_image("vendor/web", tag, ["linux/amd64", "linux/arm64"])
        registry.push_image("vendor/web", "v1.2.0", ["linux/amd64", "linux/arm64"], user="")
        registry.push_image("vendor/web", "v2.0.0")
        doc = doc.replace(IMAGES, f"{registry.host}/vendor/web")
    base, bad, good = repositories(MARK.sub("", doc))

    found = [each for each in check(bad, base, access=access()).findings if each.rule == rule]

    assert marks(doc), "end the line of the finding with a mark such as `# <- error, fixable`"
    assert places(check(good, base, access=access()).findings) == []
    assert {(each.path, each.line, each.severity, bool(each.fix)) for each in found} == marks(doc)
    comments = "\n".join(map(in_full, found))
    assert (commands_named(comments), re.findall(r"\]\((?!https://)", comments)) == ([], [])
    if offered := [each for each in found if each.excuse and each.excuse.takes_comment]:
        excused = check(with_ignore_comments(bad, offered), base, access=access())
        assert len([each for each in excused.findings if each.rule == rule]) == len(found) - len(offered)
    assert all(each.impact for each in found), "say what will happen, with `outcome`"
    assert all(each.fix or each.help for each in found), "say what to do, with `help` or a fix"
    if any(each.fix for each in found):
        fixed = fixed_files(tree(bad), tree(base), Context(access=access()))
        assert bad | {path: data.decode() for path, data in fixed.items()} == good


def test_rules_page_is_current():
    assert PAGE.read_text(encoding="utf-8") == rules_page(DOCS), "run `make docs`"
