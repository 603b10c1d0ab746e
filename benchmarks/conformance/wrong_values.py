"""What people write in place of a word or a value. It goes by the looks of the text, never by a schema or a rule."""

from __future__ import annotations

import re
from collections.abc import Callable
from random import Random

_LONG_SUFFIX = "-for-the-production-cluster-in-the-western-european-region-blue"


def typos(word: str, random: Random) -> list[str]:
    at = random.randrange(max(1, len(word) - 1))
    head, tail = word[:at], word[at:]
    return [
        head + tail[1:],
        head + tail[:1] + tail,
        head + tail[1:2] + tail[:1] + tail[2:],
        word.removesuffix("s") if word.endswith("s") else word + "s",
        word[:1].swapcase() + word[1:],
        word.lower(),
        re.sub(r"(?<=[a-z])[A-Z]", lambda capital: "_" + capital[0].lower(), word),
    ]


def wrong_values(value: str) -> list[str]:
    return next(wrong(found) for pattern, wrong in _BY_LOOKS if (found := re.fullmatch(pattern, value)))


def _number(found: re.Match[str]) -> list[str]:
    number = int(found[0])
    return [str(each) for each in (0, -1, number + 1, number * 10, number * 1000, 65536, number // 10)]


def _amount(found: re.Match[str]) -> list[str]:
    number, unit = found[1], found[2]
    units = (unit[0] + "B", unit.lower(), unit + "B", f" {unit}", "m", "")
    return [*(number + each for each in units), f"{number}00{unit}", f"-{number}{unit}", f"0{unit}", f"1,5{unit}"]


def _duration_or_millis(found: re.Match[str]) -> list[str]:
    number, unit = found[1], found[2]
    units = ("d", "min", unit.upper(), f" {unit}", "", "w")
    return [*(number + each for each in units), f"{number}00{unit}", f"-{number}{unit}", f"0.5{unit}"]


def _schedule(found: re.Match[str]) -> list[str]:
    fields = found[0].split()
    beyond = [" ".join([*fields[:at], bad, *fields[at + 1 :]]) for at, bad in enumerate(("60", "24", "0", "13", "7"))]
    return [*beyond, " ".join(fields[1:]), f"0 {found[0]}", "@nightly", "@daily", f"TZ=UTC {found[0]}", "*/0 * * * *"]


def _address(found: re.Match[str]) -> list[str]:
    address, prefix = found[1], found[2] or ""
    stem = address.rpartition(".")[0]
    return [address, f"{address}/33", f"{address}/32", stem + prefix, f"{stem}.256{prefix}", f"192.168.0.0{prefix}"]


def _api_version(found: re.Match[str]) -> list[str]:
    group = found[1] or ""
    versions = ("v1", "v2", "v1beta1", "v1beta2", "v2beta2", "v1alpha1")
    return [*(group + each for each in versions), "v1", "apps/v1", "extensions/v1beta1", "core/v1"]


def _host(found: re.Match[str]) -> list[str]:
    host = found[0]
    return [f"https://{host}", f"{host}:443", f"{host}/", host.title(), f"*{host}", f"my_{host}", "192.0.2.1", ""]


def _path(found: re.Match[str]) -> list[str]:
    path = found[0].lstrip("./")
    return [path, f"../{path}", f"/{path}/", f"/{path}/../data", f"//{path}", f"/{path}/*", ""]


def _word(found: re.Match[str]) -> list[str]:
    word = found[0]
    joined = [re.sub("-", mark, word) if "-" in word else f"{word}{mark}v2" for mark in "_. /"]
    return [
        *joined,
        word.title(),
        word.upper(),
        f"{word}-",
        f"2{word}",
        f"{word}-internal-api",
        word + _LONG_SUFFIX,
        "",
    ]


_BY_LOOKS: list[tuple[str, Callable[[re.Match[str]], list[str]]]] = [
    (r"true|false", lambda found: ["false" if found[0] == "true" else "true"]),
    (r"\d+", _number),
    (r"(\d+)%", lambda found: ["0%", "150%", f"-{found[0]}", f"{found[1]} %", f"{found[1]}.5%", found[1]]),
    (r"(\d+)([KMGT]i)", _amount),
    (r"(\d+)([smh])", _duration_or_millis),
    (r"[\d*/,-]+( [\d*/,-]+){4}", _schedule),
    (r"(\d+\.\d+\.\d+\.\d+)(/\d+)?", _address),
    (r"([a-z0-9.]+/)?v\d\w*", _api_version),
    (r"\w+://(.*)", lambda found: [found[1], f"git@{found[1].replace('/', ':', 1)}", f"http://{found[1]}", ""]),
    (r"[\w*.-]+\.(com|local)", _host),
    (r"\.?/.*", _path),
    (r"[\w+/]{12,}=+|[\w+/]{11}=", lambda found: [found[0].rstrip("="), "changeme!", f"{found[0]}%", ""]),
    (r"[A-Z][a-z]\w*", lambda found: [found[0].lower(), found[0].upper(), "None", "Always", "Default", "Never", ""]),
    (r"(?s).*", _word),
]
