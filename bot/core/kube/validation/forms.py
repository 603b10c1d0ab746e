"""The forms that the API server asks of names, keys, paths and IP addresses, with its words for each."""

from __future__ import annotations

import ipaddress
import re
from collections.abc import Callable
from typing import LiteralString

from msgspec import Struct

from bot.core.message import Message, msg

_WORD = "[a-z0-9]([-a-z0-9]*[a-z0-9])?"
_NAME = "[A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?"
_ENDS = "and must start and end with an alphanumeric character"
_LOWER_CASE = "must consist of lower case alphanumeric characters"
_ANY_CASE = "consist of alphanumeric characters, '-', '_' or '.'"
_SUBDOMAIN_WORDS = f"a lowercase RFC 1123 subdomain {_LOWER_CASE}, '-' or '.', {_ENDS}"
_LABEL_WORDS = f"a lowercase RFC 1123 label {_LOWER_CASE} or '-', {_ENDS}"
_LABEL_1035_WORDS = (
    f"a DNS-1035 label {_LOWER_CASE} or '-', start with an alphabetic character, and end with an alphanumeric character"
)


class TextForm(Struct, frozen=True):
    fault: Callable[[str], Message | None]
    clean: Callable[[str], str] = str
    """A guess at what was meant. It need not fit."""

    def fits(self, text: str) -> bool:
        return self.fault(text) is None

    def nearest(self, text: str) -> str | None:
        """None where a person must choose, as when a name is too long."""
        return cleaned if self.fits(cleaned := self.clean(text)) and "$" not in text else None


def _matching(pattern: str, longest: int, words: LiteralString) -> Callable[[str], Message | None]:
    def fault(text: str) -> Message | None:
        if len(text) > longest:
            return msg("must be no more than {} characters", longest)
        if re.fullmatch(pattern, text):
            return None
        return msg("must not contain dots" if pattern == _WORD and SUBDOMAIN.fits(text) else words)

    return fault


def _dashed(forbidden: str) -> Callable[[str], str]:
    return lambda text: re.sub(f"{forbidden}+", "-", text).strip("-_.")


def _as_dns_label(text: str) -> str:
    return _dashed("[^-a-z0-9]")(re.sub("(?<=[a-z])(?=[A-Z][a-z])", "-", text).lower())


def _as_subdomain(text: str) -> str:
    return _dashed("[^-.a-z0-9]")(re.sub(r"^\w+://|(:\d+)?/?$", "", text.lower()))


DNS_LABEL = TextForm(_matching(_WORD, 63, _LABEL_WORDS), _as_dns_label)
DNS_1035_LABEL = TextForm(_matching(f"(?=[a-z]){_WORD}", 63, _LABEL_1035_WORDS), _as_dns_label)
SUBDOMAIN = TextForm(_matching(rf"{_WORD}(\.{_WORD})*", 253, _SUBDOMAIN_WORDS), _as_subdomain)
HOST = TextForm(
    _matching(rf"(\*\.)?{_WORD}(\.{_WORD})*", 253, _SUBDOMAIN_WORDS),
    # A host that starts or ends with a dot has probably lost a variable.
    lambda text: text if text[0] in ".-" or text[-1] in ".-" or "*" in text else _as_subdomain(text),
)
LABEL_VALUE = TextForm(
    _matching(f"({_NAME})?", 63, f"a valid label must be an empty string or {_ANY_CASE}, {_ENDS}"),
    lambda text: _dashed("[^-A-Za-z0-9_.]")(text.replace("+", "_")),  # as Helm writes a version
)
HEADER_NAME = TextForm(
    _matching("[-A-Za-z0-9]+", 2**20, "a valid HTTP header must consist of alphanumeric characters or '-'"),
    _dashed("[^-A-Za-z0-9]"),
)
_NAME_PART = _matching(_NAME, 63, f"must {_ANY_CASE}, {_ENDS}")
_KEY_CHARACTERS = _matching("[-._a-zA-Z0-9]+", 253, f"a valid config key must {_ANY_CASE}")


def _qualified_name(text: str) -> Message | None:
    prefix, slash, name = text.rpartition("/")
    if "/" in prefix:
        return msg("a qualified name must consist of a name with an optional DNS subdomain prefix and '/'")
    if slash and (fault := SUBDOMAIN.fault(prefix)):
        return msg("prefix part {}", fault if prefix else msg("must be non-empty"))
    fault = _NAME_PART(name)
    return fault and msg("name part {}", fault if name else msg("must be non-empty"))


def _as_qualified_name(text: str) -> str:
    prefix, slash, name = text.partition("/") if "/" in text else ("", "", text)
    return _as_subdomain(prefix) + slash + _dashed("[^-A-Za-z0-9_.]")(name)


def _config_key(text: str) -> Message | None:
    return _KEY_CHARACTERS(text) or (msg("must not be '.' or start with '..'") if re.match(r"\.(\.|$)", text) else None)


def _port_name(text: str) -> Message | None:
    if len(text) > 15:
        return msg("must be no more than 15 characters")
    if not re.fullmatch("[-a-z0-9]+", text):
        return msg("must contain only alpha-numeric characters (a-z, 0-9), and hyphens (-)")
    if not re.search("[a-z]", text):
        return msg("must contain at least one letter (a-z)")
    if "--" in text:
        return msg("must not contain consecutive hyphens")
    return msg("must not begin or end with a hyphen") if text.strip("-") != text else None


def _path_segment(text: str) -> Message | None:
    if text in (".", ".."):
        return msg("may not be '{}'", text)
    return msg("may not contain '{}'", found[0]) if (found := re.search("[/%]", text)) else None


def _relative_path(text: str) -> Message | None:
    if text.startswith("/"):
        return msg("must be a relative path")
    return msg("must not contain '..'") if ".." in text.split("/") else None


def _file_path(text: str) -> Message | None:
    return _relative_path(text) or (msg("must not start with '..'") if text.startswith("..") else None)


QUALIFIED_NAME = TextForm(_qualified_name, _as_qualified_name)
ANY_CASE_NAME = TextForm(lambda text: _qualified_name(text.lower()), _as_qualified_name)
CONFIG_KEY = TextForm(_config_key, lambda text: re.sub("[^-._a-zA-Z0-9]+", "_", text.strip()))
PORT_NAME = TextForm(_port_name, lambda text: re.sub("-+", "-", _as_dns_label(text)))
PATH_SEGMENT = TextForm(_path_segment)
RELATIVE_PATH = TextForm(_relative_path, lambda text: text.lstrip("/"))
FILE_PATH = TextForm(_file_path, lambda text: text.lstrip("/"))
ABSOLUTE_PATH = TextForm(
    lambda text: None if text[0] == "/" else msg("must be an absolute path"), lambda text: f"/{text}"
)


def _without_leading_zeros(text: str) -> str:
    """Kubernetes still reads `010.0.0.1`."""
    return re.sub(r"(?<![0-9a-fA-F])0+(?=[0-9])", "", text)


def address(text: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return None if "%" in text else ipaddress.ip_address(_without_leading_zeros(text))
    except ValueError:
        return None


def network(text: str) -> ipaddress.IPv4Network | ipaddress.IPv6Network | None:
    try:
        has_length = re.fullmatch("[^%/]+/[0-9]+", text)
        return ipaddress.ip_network(_without_leading_zeros(text), strict=False) if has_length else None
    except ValueError:
        return None


def _as_network(text: str) -> str:
    """Only an address that cannot be the start of a range is surely one host."""
    single = address(text)
    return f"{text}/{single.max_prefixlen}" if single and single.packed[-1] else text


IP = TextForm(
    lambda text: None if address(text) else msg("must be a valid IP address, (e.g. 10.9.8.7 or 2001:db8::ffff)"),
    lambda text: text.strip().removesuffix("/32"),
)
CIDR = TextForm(
    lambda text: None if network(text) else msg("must be a valid CIDR value, (e.g. 10.9.8.0/24 or 2001:db8::/64)"),
    _as_network,
)
