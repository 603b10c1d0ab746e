"""The folded parts of a finding, for a reader who has never heard of Flux and has no command line."""

from __future__ import annotations

import json
import re

from bot.core.analysis.report import Diagnostic
from bot.core.message import Quoted
from bot.core.settings.model import FILE_NAME
from bot.report.markdown.quoting import block, inline, paragraphs, span
from bot.report.wording import ignore_comment, sentence_case

_TERMS = {
    "Flux": "**Flux** runs in the cluster, and applies what is merged into this repository.",
    "Kustomization": "A Flux **Kustomization** is a directory that Flux applies as a whole.",
    "kustomization": "A **kustomization** file lists the manifests and patches of a directory.",
    "HelmRelease": "A **HelmRelease** tells Flux to install a Helm chart with certain values.",
    "ResourceSet": "A **ResourceSet** makes objects from templates.",
    "render(ed)?": "To **render** a chart is to work out the objects that Helm would install.",
    "schema": "A **schema** lists the fields of a kind. Without one, preflux cannot tell a wrong field.",
    "prun(e|ed|es|ing)": "To **prune** is to delete from the cluster what is no longer in Git.",
}


def explanation(finding: Diagnostic) -> str:
    """What the rule is for, what Flux would say, and the terms that the finding uses."""
    rule = finding.about and f"The rule `{finding.rule}`: {finding.about}"
    why = sentence_case(inline(finding.why)) if finding.why else ""
    says = finding.flux_says.strip()
    quote = f"\n\n{block(says, 'text')}" if "\n" in says else f" {span(says)}"
    sentences = filter(None, (finding.message, finding.impact, *finding.notes, finding.help, finding.why))
    ours = " ".join(part for each in sentences for part in each.parts if not isinstance(part, Quoted))
    terms = " ".join(terms_in(f"{ours} {finding.about}"))
    return paragraphs(" ".join(filter(None, (rule, why))), says and f"Flux would report:{quote}", terms)


def terms_in(text: str) -> list[str]:
    """The definitions of the terms in the text that an application's developer may not know."""
    return [meaning for term, meaning in _TERMS.items() if re.search(rf"\b{term}s?\b", text)]


def ways_past(finding: Diagnostic, label: str) -> str:
    """How to turn the finding off or override it, and from when each way counts."""
    last_resort = emergency_pass(label) if label and finding.severity == "error" else None
    if not (excuse := finding.excuse):
        why = "Your organisation has locked this rule, so no" if finding.is_locked else "No"
        return paragraphs(f"{why} comment or setting in this repository turns this off.", last_resort)
    # JSON's strings are YAML's too.
    path, name = (json.dumps(each, ensure_ascii=False) for each in (finding.path, excuse.name))
    setting = block(f"paths:\n  {path}:\n    rules: {{{name}: off}}", "yaml")
    later = "That counts only once it is on the base branch, so merge it first, in a change of its own."
    if not excuse.takes_comment:
        return paragraphs(f"Turn the rule off for this path in `{FILE_NAME}`. {later}", setting, last_resort)
    scope = "for this change alone" if excuse.is_for_one_change else "in this change too"
    return paragraphs(
        f"Add this comment above line {finding.line} of {span(finding.path)}. It counts at once, {scope}.",
        block(ignore_comment(excuse), "yaml"),
        f"Or turn the rule off for this path in `{FILE_NAME}`. {later}",
        setting,
        last_resort,
    )


def emergency_pass(label: str) -> str:
    return f"In an emergency, someone with write access can set the label `{label}`, which passes the current commit."
