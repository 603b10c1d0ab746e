"""Tells a kind that was meant to be `Secret`. Its values are as secret as if it were spelt right."""

from __future__ import annotations

from functools import lru_cache

from bot.core.kube.schemas.spelling import nearest


@lru_cache(maxsize=1024)
def is_secret_kind(kind: str) -> bool:
    """Also a misspelt `Secret`, whose values are just as secret."""
    return kind in ("Secret", "SecretList") or bool(nearest(kind, ["Secret"]))
