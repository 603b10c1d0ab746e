"""Runs a schema's rules. Only a plain `false` proves anything: not an error, `oldSelf` or a function that we lack."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache, lru_cache
from typing import TYPE_CHECKING, Any

from bot.core.kube.schemas.cel.cost import LONGEST_RULE, MOST_WORK, WORK_TO_START, code_of
from bot.core.kube.schemas.cel.subject import HiddenError, fields_named, spellings, subject
from bot.core.kube.schemas.releases import ANY, Range
from bot.core.kube.schemas.shape import RULES, SINCE, Shape
from bot.core.kube.violation import ErrorType, Violation
from bot.core.message import msg
from bot.core.source.values import Data, Field, dotted, text_at

if TYPE_CHECKING:
    from cel_expr_python import cel  # type: ignore[import-untyped]


class Evaluator:
    """For one object, whose rules share a budget."""

    def __init__(self, runs: Range | None = None) -> None:
        """`runs` is for a shipped schema, some of whose rules came with later releases."""
        self._runs, self._budget = runs, MOST_WORK

    def broken_rules(self, shape: Shape, value: Any, field: Field) -> Iterator[Violation]:
        for entry in shape.keywords.get(RULES, ()):
            rule = text_at(entry, "rule")
            runs = self._runs
            since = runs.product.release(entry[SINCE]) if runs and SINCE in entry else ANY
            is_later = runs and runs.is_before(since)
            if is_later or not 0 < len(rule) <= LONGEST_RULE or self._budget <= 0:
                continue
            if self._is_false(rule, shape, value):
                message = message_of(entry)
                written = {spelling: name for name in shape.fields for spelling in spellings(name)}
                named = tuple(written[name] for name in fields_named(code_of(rule).bare) if name in written)
                says = f"{dotted(field)}: Invalid value: {message}"
                doubt = None
                if runs and runs.oldest < since:
                    doubt = msg("the rule came with {}, and {}", runs.product.named(since), runs.remark)
                demand = msg("keep the rule {}", message)
                yield Violation(field, ErrorType.BROKEN_RULE, demand, says, doubt=doubt, remark=doubt, allowed=named)

    def _is_false(self, rule: str, shape: Shape, value: Any) -> bool:
        self._budget -= WORK_TO_START
        code = code_of(rule)
        if not code.is_bounded or not (program := compiled(rule, "self")):
            return False
        try:
            seen = subject(shape, value, code.bare)
        except HiddenError:
            return False
        if (work := code.work(seen)) > self._budget:
            return False
        self._budget -= work
        return result_of(program, self=seen) is False


@lru_cache(maxsize=2048)
def compiled(rule: str, *variables: str) -> cel.Expression | None:
    """None if the rule is malformed, or uses another variable or a function that we lack."""
    try:
        return _environment(variables).compile(rule)
    except (RuntimeError, TypeError):  # the second for text that is not Unicode
        return None


def result_of(program: cel.Expression, **variables: Any) -> Any:
    try:
        return program.eval(data=variables).value()
    except RuntimeError:  # too many turns, or text that is not Unicode
        return None


def message_of(entry: Data) -> str:
    """Never its `messageExpression`, which could quote a secret."""
    return text_at(entry, "message") or f"failed rule: {' '.join(text_at(entry, 'rule').split())}"


@cache
def _environment(variables: tuple[str, ...]) -> cel.Env:
    from cel_expr_python import cel  # many runs meet no rule
    from cel_expr_python.ext import ext_optional, ext_strings  # type: ignore[import-untyped]

    extensions = [ext_strings.ExtStrings(), ext_optional.ExtOptional()]
    return cel.NewEnv(variables=dict.fromkeys(variables, cel.Type.DYN), extensions=extensions)
