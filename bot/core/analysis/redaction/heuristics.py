"""What the name of a key, or the look of a value, says about whether it is secret."""

from __future__ import annotations

import re
from functools import lru_cache

from bot.core.suggest import nearest

_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_CREDENTIAL = re.compile(
    r"(pass ?(word|wd|phrase)|\bpass|\bpwd?|token|\bsalt|\bpsk|\bdsn|connection string|apikey"
    r"|(api|access|private|license|licence|encryption|signing|master|account|routing|service|shared|auth) key"
    r"|(client|cookie|jwt|session|shared|webhook|app|api|signing|consumer|hmac|oauth|auth|encryption) secret)$"
)
_LAST_WORDS_OF_A_CREDENTIAL = ("secret", "key", "auth", "credentials")
_REFERS = re.compile(r"\b(existing|use|enable|create|automount|mount|keys?) ")
_PLACEHOLDER = re.compile(
    r"[$%][{(]|\$\w|\{\{|<<|ENC\[|[*&]\w+$|!\w+( |$)|(/[\w.-]+){2,}$|(true|false|null|~|\{\}|\[\])?$"
)
_RUN = re.compile(r"[A-Za-z0-9]{6,}")
_ORDINARY_RUN = re.compile(r"\d+|[A-Z]+\d{0,2}|([A-Z]?[a-z]{2,}){1,4}\d{0,2}|v\d+(alpha|beta)\d+|\d+[A-Za-z]{1,3}")
_SHORTEST_CREDENTIAL, _SHORTEST_WORD, _SHORTEST_RANDOM = 6, 8, 8
_LETTERS_AND_DIGITS = re.compile(r"[A-Za-z]{5}\d")


@lru_cache(maxsize=4096)
def is_like(written: str, name: str) -> bool:
    """Whether it is `name`, or a typo of it."""
    if abs(len(written) - len(name)) >= 3 or 2 * len(set(name.lower()) - set(written.lower())) > len(set(name)):
        return False  # ranking takes far longer, and nearly every key ends here
    return written == name or bool(nearest(written, [name]))


def is_data_key(key: str) -> bool:
    return is_like(key, "data") or is_like(key, "stringData")


def is_secret_type(value: str) -> bool:
    return value.lower() == "opaque" or value.startswith(("kubernetes.io/", "bootstrap.kubernetes.io/"))


def is_credential(key: str, value: str) -> bool:
    """Outside a Secret: such as `adminPassword: abc`, but not `existingSecret: abc` or `password: ${PASSWORD}`."""
    return names_credential(key) and not (_PLACEHOLDER.match(value) or "${" in value) and value.lower() != key.lower()


def is_distinctive(key: str, value: str) -> bool:
    """Of a Secret's value: whether the same text elsewhere is a copy, and no word that both happen to use."""
    if "${" in value or "{{" in value or "ENC[" in value:
        return False
    if may_name_credential(key) and not (may_name_credential(value) and not re.search(r"\d", value)):
        return len(value) >= (_SHORTEST_WORD if value.isalpha() or value.isdecimal() else _SHORTEST_CREDENTIAL)
    return looks_random(value)


def looks_random(value: str) -> bool:
    """Unlike a word, a host, a version or a region."""
    if len(value) < _SHORTEST_RANDOM:
        return False
    return any(not _ORDINARY_RUN.fullmatch(run) for run in _RUN.findall(value)) or bool(
        _LETTERS_AND_DIGITS.search(value) and not re.search(r"[./\s]", value)
    )


def may_name_credential(key: str) -> bool:
    """Inside a Secret, a vaguer name is enough."""
    return names_credential(key) or _words(key).endswith(_LAST_WORDS_OF_A_CREDENTIAL)


@lru_cache(maxsize=4096)
def names_credential(key: str) -> bool:
    words = _words(key)
    return bool(_CREDENTIAL.search(words)) and not _REFERS.search(words)


def _words(key: str) -> str:
    return " ".join(_WORD.findall(key[-100:])).lower()
