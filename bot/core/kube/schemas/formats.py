"""The string formats that the API server checks in a custom resource. Each test is as lenient as Go's, or more so."""

from __future__ import annotations

import re

_HEX = "[0-9a-f]"
_OCTET = r"0*(25[0-5]|2[0-4]\d|1?\d?\d)"
_IPV4 = rf"{_OCTET}(\.{_OCTET}){{3}}"
_IPV6 = r"[0-9a-f]*:[0-9a-f]*:[0-9a-f:.]*"
_DATE = r"\d{4}-(0[1-9]|1[0-2])-(0[1-9]|[12]\d|3[01])"
_UUID = rf"{_HEX}{{8}}(-?{_HEX}{{4}}){{3}}-?{_HEX}{{12}}"

_FORMATS = {
    "bsonobjectid": rf"{_HEX}{{24}}",
    "cidr": rf"{_IPV4}/0*(3[0-2]|[12]?\d)|{_IPV6}/0*(12[0-8]|1[01]\d|\d?\d)",
    "date": _DATE,
    "datetime": rf"{_DATE}t\d\d:\d\d:\d\d(.\d+)?(z|[+-]\d\d:\d\d)(t.*)?",
    # Any unit is looked for anywhere in the text, and there are many spellings of each.
    "duration": r"[+-]?0|.*\d[\s.]*[nuµμmshdw].*",
    "email": r"[^@]*@.+",
    "hexcolor": rf"#?({_HEX}{{3}}|{_HEX}{{6}})",
    "hostname": r"[^\s/:@*_,]+",
    "ipv4": rf"([0-9a-f:]*:)?{_IPV4}",
    "ipv6": _IPV6,
    "mac": rf"{_HEX}{{2,4}}([-:.]?{_HEX}{{2}})+",
    "uri": r"\*|(/|[a-z][a-z0-9+.-]*:).*",
    **dict.fromkeys(("uuid", "uuid3", "uuid4", "uuid5"), _UUID),
}


def breaks_format(name: str, text: str) -> bool:
    """False for a format that the API server ignores, or that is not known here."""
    pattern = _FORMATS.get(name.replace("-", ""))
    return pattern is not None and len(text) < 1000 and not re.fullmatch(pattern, text, re.IGNORECASE | re.DOTALL)
