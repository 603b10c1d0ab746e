import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from bot.core.analysis.report import Coverage, Ignored, Unchecked
from bot.core.message import msg
from bot.report.markdown.finding import in_full
from bot.report.markdown.quoting import block, inline, span, suggestion
from bot.report.markdown.summary import summary, title
from tests.github.reports import finding, fix, report

PIECES = ["`", "```", "\n", "\r", " ", "\t", "\\", "|", "**", "<!--", "</details>", "~~~", "# ", "\u202e", "\ud800"]
hostile = st.lists(st.sampled_from([*PIECES, "```suggestion\n", "@STRANGER", "[STRANGER](x)"])).map("".join)


def tokens(markdown):
    for token in MarkdownIt("commonmark").enable("table").parse(markdown):
        yield from token.children or [token]


def test_a_comment_follows_the_model():
    found = finding(
        "billing-api",
        impact=msg("Flux will fail to apply {} on {}", "flux-system/apps", "clusters/prod"),
        notes=(msg("the Deployment that uses it is in {}", "billing"),),
        why=msg("Unlike kubectl, Flux picks no default namespace."),
        flux_says="ServiceAccount/billing-api namespace not specified",
        fix=fix(),
        about="An object has no namespace.",
    )
    offer = suggestion(["  name: billing-api", "  namespace: billing"])
    assert in_full(found, suggestion=offer, placed=True, label="preflux-emergency") == (
        "**ServiceAccount `billing-api` has no namespace.** Flux will fail to apply `flux-system/apps`"
        " on `clusters/prod`.\n\n"
        "The Deployment that uses it is in `billing`.\n\n"
        "Add the namespace:\n\n"
        "```suggestion\n  name: billing-api\n  namespace: billing\n```\n\n"
        "preflux tried this change: it clears the finding and brings no new one."
        " It is a good guess: confirm that it is what you meant.\n\n"
        "<details><summary>Why it matters</summary>\n\n"
        "The rule `missing-namespace`: An object has no namespace. Unlike kubectl, Flux picks no default namespace.\n\n"
        "Flux would report: `ServiceAccount/billing-api namespace not specified`\n\n"
        "**Flux** runs in the cluster, and applies what is merged into this repository.\n\n"
        "</details>\n\n"
        "<details><summary>If preflux is wrong</summary>\n\n"
        "Add this comment above line 4 of `apps/a.yaml`. It counts at once, in this change too.\n\n"
        "```yaml\n# preflux: ignore[missing-namespace] YOUR REASON\n```\n\n"
        "Or turn the rule off for this path in `.preflux.yaml`."
        " That counts only once it is on the base branch, so merge it first, in a change of its own.\n\n"
        '```yaml\npaths:\n  "apps/a.yaml":\n    rules: {"missing-namespace": off}\n```\n\n'
        "In an emergency, someone with write access can set the label `preflux-emergency`,"
        " which passes the current commit.\n\n"
        "</details>\n\n"
        "<sub>missing-namespace · an error</sub>"
    )


def test_a_warning_with_no_fix_shows_its_help_and_example():
    text = in_full(finding(severity="warning", help=msg("use a GitRepository"), example="kind: GitRepository\n"))
    assert "At `apps/a.yaml:4`." in text
    assert "Use a GitRepository.\n\n```yaml\nkind: GitRepository\n```" in text
    assert "does not block the merge" in text


def test_a_patch_with_a_hidden_value_says_to_keep_the_real_one():
    assert "keep the real one" in in_full(finding(fix=fix(masked=True)))


def test_old_ignore_comments_cannot_crowd_out_a_new_one():
    ignored = (*[Ignored(finding(), "old", is_new=False)] * 900, Ignored(finding(), "fresh", is_new=True))
    assert "### Ignored by comment (1)" in (text := summary(report(ignored=ignored)))
    assert "`fresh`" in text


@pytest.mark.parametrize("start", ["spec.path", "targetNamespace", "kustomize"])
def test_a_name_that_opens_a_sentence_keeps_its_spelling(start):
    assert in_full(finding(message=msg(start + " fails"))).startswith(f"**{start} fails.**")


@given(hostile, hostile)
def test_a_strangers_text_is_only_ever_code(one, other):
    words = msg("the name {}{} and {}", one, other, one)
    common = {"message": words, "impact": words, "notes": (words,), "why": words, "flux_says": other, "path": one}
    findings = [finding(fix=fix(title=words, patch=one), **common), finding(help=words, example=other, **common)]
    text = summary(
        report(*findings, existing=tuple(findings), unchecked=(Unchecked(one, words),), assumptions=(words,))
    )
    parsed = list(tokens(text))
    assert not [token for token in parsed if "STRANGER" in token.content and token.type not in ("code_inline", "fence")]
    assert {token.info for token in parsed if token.type == "fence"} <= {"diff", "yaml", "text"}
    assert sum(token.type == "heading_open" for token in parsed) == 2
    assert text.replace("\n", "").replace("\t", "").isprintable()


@pytest.mark.parametrize("text", ["a", "`", "``a`", " a ", " ", "a | b", "\\"])
def test_a_span_shows_its_text_exactly(text):
    assert [token.content for token in tokens(f"x {span(text)}") if token.type == "code_inline"] == [text]


def test_our_own_words_are_not_quoted():
    assert inline(msg("{} of {}", 2, "a")) == "2 of `a`"


def test_a_suggestion_keeps_fences_and_tabs():
    [fence] = tokens(suggestion(["  readme: |", "    ```", "\tx"]))
    assert (fence.info, fence.content) == ("suggestion", "  readme: |\n    ```\n\tx\n")


def test_an_empty_suggestion_deletes_and_a_blank_one_does_not():
    assert [next(tokens(suggestion(lines))).content for lines in ([], [""])] == ["", "\n"]


@pytest.mark.parametrize("lines", [["a\u202eb"], ["a\rb"], ["x" * 100] * 200])
def test_lines_that_cannot_be_shown_exactly_are_not_suggested(lines):
    assert suggestion(lines) is None


def test_what_is_cut_is_counted():
    assert span("x" * 1500).endswith("… (500 more characters)`")
    text = block("line\n" * 5000, "diff")
    assert text.count("line\n") + int(re.search(r"```\n\n(\d+) more lines did not fit", text)[1]) == 5000


def test_a_huge_finding_fits_a_comment():
    text = in_full(finding(notes=(msg("{}", "語" * 900),) * 100))
    assert len(text.encode()) < 60_000
    assert "The rest did not fit" in text


def test_a_huge_report_fits_a_check_and_accounts_for_everything():
    many = tuple(finding(f"語{number}" * 30, fix=fix()) for number in range(900))
    gaps = tuple(Unchecked(f"gap-{number}", msg("{}", "語" * 50)) for number in range(900))
    ignored = tuple(Ignored(each, "a reason", is_new) for each in many for is_new in (True, False))
    assumptions = (msg("{} is here", "語" * 50),) * 900
    text = summary(report(*many, existing=many, ignored=ignored, unchecked=gaps, assumptions=assumptions))
    assert len(text.encode()) <= 65_000
    shown = text.count("has no namespace") + text.count("`gap-") + text.count(" is here")
    assert shown + sum(map(int, re.findall(r"(\d+) more did not fit", text))) == 6 * 900


@pytest.mark.parametrize(
    ("findings", "coverage", "expected"),
    [
        ([], Coverage(0, 0), "No new faults · no object changed"),
        ([], Coverage(3, 0), "Not checked · 0 of 3 changed objects checked"),
        (
            [finding(), finding(severity="warning")],
            Coverage(1, 1),
            "1 error and 1 warning · 1 of 1 changed object checked",
        ),
        ([finding()], Coverage(0, 0), "1 error"),
        ([], None, "No faults"),
    ],
)
def test_the_title_says_how_much_was_checked(findings, coverage, expected):
    assert title(report(*findings, coverage=coverage)) == expected
