"""Finds the faults of a commit template that show without running it.

Go's own parser would miss the commonest fault, a field that the data lacks, and would cost a process for each template.
"""

from __future__ import annotations

import re
from typing import NamedTuple

from bot.core.message import Message, msg
from bot.core.suggest import closest

_LONGEST = 10_000
_ACTION = r"""(?s)\{\{(?:-\s)?(?:/\*.*?\*/\s?-?|((?:"(?:[^"\\\n]|\\.)*+"|`[^`]*+`|'[^'\n]*+'|[^{}"`'])*+))(\}\})?"""
_STRING = r""""(?:[^"\\]|\\.)*"|`[^`]*`|'[^']*'"""
_FIELDS = {
    "": ("AutomationObject", "Changed", "Values"),
    ".AutomationObject": ("Namespace", "Name", "String", "MarshalLog"),
    ".Changed": ("FileChanges", "Changes", "Objects", "Summary"),
}
_REMOVED = (".Updated", ".Changed.ImageResult")
_UNREPEATABLE = ("now", "date", "dateInZone", "env", "expandenv", "uuidv4", "randAlpha", "randAlphaNum", "randNumeric")
_HELM_ONLY = ("toYaml", "include", "tpl", "required")
_OLD_LOOP = r"(range\s+)\.Updated\.Images(\s*-?\}\}[^{}]*\{\{-?\s*(?:print(?:ln)?\s+)?)\.(?=\s*-?\}\})"


class TemplateFault(NamedTuple):
    offset: int
    problem: Message
    flux_says: str = "unable to create commit message template from spec"
    written: str = ""
    meant: str = ""


def fault_in(template: str, *, has_old_fields: bool) -> TemplateFault | None:
    """The first fault. `has_old_fields` says that the cluster's Flux may be old enough to have `.Updated`."""
    if len(template) > _LONGEST:
        return None
    blocks: list[tuple[str, int]] = []
    declared = set(re.findall(r"\$\w++(?=\s*+(?:,|:?=))", template))
    for action in re.finditer(_ACTION, template):
        at, code = action.start(), re.sub(_STRING, '""', action[1] or "")
        words = re.findall(r"(?<![\w.$])[A-Za-z]\w*", code)
        keyword = words[0] if words and code.lstrip().startswith(words[0]) else ""
        if not action[2]:
            return TemplateFault(at, msg("has a {} that is not closed", "{{"))
        if keyword in ("end", "else") and not blocks:
            return TemplateFault(at, msg("has an {} outside any block", keyword))
        if function := next((each for each in words if each in _UNREPEATABLE + _HELM_ONLY), None):
            return TemplateFault(at, msg("calls {}, which Flux does not offer", function))
        if variable := next((each for each in re.findall(r"\$\w+", code) if each not in declared), None):
            return TemplateFault(at, msg("uses {}, which it never defines", variable))
        # Every block but `if` rebinds the dot, so inside one only `$` still refers to the template's data.
        opened = {each for each, _ in blocks}
        start = r"\$?" if opened <= {"if"} else r"\$"
        for chain in re.findall(
            rf"(?<![\w.$)]){start}((?:\.[A-Za-z]\w*)+)", "" if opened & {"define", "block"} else code
        ):
            if fault := _absent_field(chain, template, at, has_old_fields):
                return fault
        if keyword in ("if", "range", "with", "define", "block"):
            blocks.append((keyword, at))
        elif keyword == "else" and words[1:2] == ["with"]:
            blocks[-1] = ("with", blocks[-1][1])
        elif keyword == "end":
            blocks.pop()
    return TemplateFault(blocks[-1][1], msg("has a {} with no {}", blocks[-1][0], "end")) if blocks else None


def _absent_field(chain: str, template: str, at: int, has_old_fields: bool) -> TemplateFault | None:
    if removed := next((each for each in _REMOVED if f"{chain}.".startswith(f"{each}.")), None):
        said = f"template uses removed '{removed}' field. Please use '.Changed' instead."
        fault = TemplateFault(at, msg("uses {}, which Flux 2.7 removed", removed), said)
        if loop := re.search(_OLD_LOOP, template):
            fault = fault._replace(written=loop[0], meant=loop.expand(r"\1.Changed.Changes\2.NewValue"))
        return None if has_old_fields else fault
    above = ""
    for name in chain.split(".")[1:]:
        if name not in _FIELDS.get(above, (name,)):
            written, near = f"{above}.{name}", closest(name, _FIELDS[above])
            problem = msg("uses {}, which Flux does not provide", written)
            return TemplateFault(
                at, problem, f"can't evaluate field {name}", written, f"{above}.{near}" if near else ""
            )
        above += f".{name}"
    return None
