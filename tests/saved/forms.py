"""The ways in which people save a YAML file. Each takes clean text to bytes, and keeps every line's number."""

import codecs
import random
import re


def crlf(text):
    return text.replace("\n", "\r\n")


def mixed_endings(text):
    chance = random.Random(0)
    return re.sub("\n", lambda _: chance.choice(["\n", "\r\n"]), text)


def trailing_blanks(text):
    return "".join(line if is_text else re.sub(r"(?<=\S)\n", " \t\n", line) for line, is_text in _lines(text))


def accents(text):
    """Characters of two, three and four bytes, and one that UTF-16 writes as a pair."""
    return re.sub(r"(?m)^(apiVersion: [\w./]+)$", r"\1 # Zoë, 東京 🚀", text)


def four_spaces(text):
    def widen(margin):
        return margin[0].replace("- ", "-_").replace(" ", "  ").replace("-_", "-   ")

    return "".join(re.sub(r"^ *(- )*", widen, line) for line in text.splitlines(keepends=True))


def flush_lists(text):
    """Each dash stands right under its key, as kubectl prints it."""
    result, dashes, key = [], [], None
    for line, is_text in _lines(text):
        column = len(line) - len(line.lstrip(" "))
        if line.strip() and not is_text and not line.lstrip().startswith("#"):
            dashes = [dash for dash in dashes if dash <= column]
            if line.lstrip().startswith("- ") and key == column - 2:
                dashes.append(column)
            key = len(line) - len(line.lstrip("- ")) if line.partition(" #")[0].rstrip().endswith(":") else None
        result.append(line[min(column, 2 * len(dashes)) :])
    return "".join(result)


def _lines(text):
    """Each line, and whether it is part of a block scalar."""
    margin = None
    for line in text.splitlines(keepends=True):
        if margin is not None and line.strip() and len(line) - len(line.lstrip(" ")) <= margin:
            margin = None
        yield line, margin is not None
        if margin is None and re.search(r"[:-] [|>][+-]?$", line):
            margin = len(line) - len(line.lstrip("- " if ":" in line else " "))


FORMS = {
    "crlf": lambda text: crlf(text).encode(),
    "mixed-endings": lambda text: mixed_endings(text).encode(),
    "bom": lambda text: text.encode("utf-8-sig"),
    "utf-16-le": lambda text: codecs.BOM_UTF16_LE + crlf(text).encode("utf-16-le"),
    "utf-16-be": lambda text: codecs.BOM_UTF16_BE + text.encode("utf-16-be"),
    "no-final-newline": lambda text: text.removesuffix("\n").encode(),
    "trailing-blanks": lambda text: trailing_blanks(text).encode(),
    "accents": lambda text: accents(text).encode(),
    "four-spaces": lambda text: four_spaces(text).encode(),
    "flush-lists": lambda text: flush_lists(text).encode(),
}
