"""Compiles a schema's rules, each once, and runs them."""

from __future__ import annotations

from functools import cache, lru_cache
from typing import TYPE_CHECKING, Any

from bot.core.source.values import Data, text_at

if TYPE_CHECKING:
    from cel_expr_python import cel  # type: ignore[import-untyped]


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
