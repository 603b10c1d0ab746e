"""What the text of a chart's templates shows without running them."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence, Set
from functools import cache, cached_property, lru_cache

from bot.core.memo import reachable
from bot.core.source.document import read_documents
from bot.core.source.location import Location, roots_of
from bot.core.source.scalars import as_text
from bot.core.source.tree import File
from bot.core.source.values import Data, Field, value_at

_COMMENT = re.compile(r"\{\{-?\s*/\*.*?(?:\*/|\Z)", re.DOTALL)
_ACTION = re.compile(r"\{\{[^}]*+(?:\}(?!\})[^}]*+)*+(?:\}\})?")
"""Up to the first `}}`, or else the end. A lazy `.*?` takes three times as long."""
_STRING = r'"(?:\\.|[^"\\\n])*"|`[^`]*`'
_DEFINE = re.compile(r'\{\{-?\s*define\s+"([^"]+)"')
# A pattern that starts with a look-behind is ten times slower.
_CALL = re.compile(r'(?:include(?<![\w.$].{7})|template(?<![\w.$].{8}))\s+(?:"([^"]+)"|(?![^}]{0,40}BasePath))')
_COMPARES = r"(?<![\w.$])(?:eq|ne|[lg][te]|has|contains|has(?:Pre|Suf)fix|regexMatch|semverCompare)\s"
_CHOOSES = re.compile(rf"{_COMPARES}|(?<![\w.$])(?:index|get|dig|hasKey|pluck)\s")
_ASKS_CLUSTER = re.compile(
    r"(?<![\w.$])(?:lookup|getHostByName)\b|\.HelmVersion\b"
    rf"|{_COMPARES}[^}}]{{0,30}}\.Release\.Revision"
    r"|\b(?:contains|hasSuffix|regexMatch)\s+[\w.$]*\.KubeVersion"  # for a vendor's suffix
)
_CLUSTER_WORDS = ("lookup", "getHostByName", "HelmVersion", "Revision", "KubeVersion")
_SETS_VALUES = re.compile(r"\bset\s+\$?\.Values")
VARYING = (
    *(f"rand{kind}" for kind in ("Alpha", "AlphaNum", "Ascii", "Numeric", "Bytes", "Int")),
    *(f"gen{kind}{key}" for kind in ("CA", "SelfSignedCert", "SignedCert") for key in ("", "WithKey")),
    *("genPrivateKey", "uuidv4", "now", "ago", "shuffle", "htpasswd", "bcrypt", "encryptAES"),
)
"""The functions that use chance or the time."""
_HAS_API = re.compile(r'APIVersions(?:\.Has\s+"([^"]+)")?')
_API = re.compile(r'"([a-z0-9.-]+/v\d\w*(?:/\w+)?)"')
_GIVES_NO_WORD = re.compile(r"\{\{-?\s*(?:/\*|(?:if|else|end|range|with|define)\b|\$\w+\s*:?=)|indent\b")
_STEERS = r"\{\{-?\s*(?:(?:if|else|range|with)\b|\$\w+\s*:?=)"
_VALUE = re.compile(r"\.Values((?:\.\w+)+)")


class TemplateCode:
    def __init__(self, texts: Mapping[str, str]) -> None:
        self._code: dict[str, list[str]] = defaultdict(list)
        """The actions of each file and of each named template."""
        self._texts = texts
        self._in_file: dict[str, str] = {}
        for name, text in texts.items():
            parts = _DEFINE.split(bare := _COMMENT.sub("", text))
            self._in_file[name] = actions = " ".join(_ACTION.findall(bare))
            for defined, body in zip(parts[1::2], parts[2::2], strict=True):
                self._code[defined].append(" ".join(_ACTION.findall("{{" + body)))
            # Where a definition ends is not worked out, so a file that gives output counts as all that it holds.
            self._code[name].append("" if _is_partial(name) else actions)
        self._reached: dict[tuple[str, ...], str] = {}
        self._calls: Callable[[str], Iterable[str]] = cache(self._called_by)

    @cached_property
    def code(self) -> str:
        """Every action that may run."""
        return self.reached_from(self._in_file)

    @cached_property
    def varies(self) -> bool:
        return bool(_named_in(self.code, VARYING))

    @cached_property
    def apis_asked_for(self) -> tuple[str, ...] | str:
        """If some name is computed, the code in which to look for the groups."""
        names = set(_HAS_API.findall(self.code))
        return self.code if "" in names else tuple(sorted(names))

    @cached_property
    def apis_named(self) -> frozenset[str]:
        """Every string that looks like one, if it asks for any."""
        return frozenset(_API.findall(self.code) if "APIVersions" in self.code else ())

    def called_in(self, file: str, functions: Iterable[str]) -> list[str]:
        return _named_in(self._in_file[file], functions)

    def asks_cluster(self, files: Iterable[str]) -> bool:
        return any(map(_asks_cluster, self.pieces_from(files)))

    def spec_asks_cluster(self, file: str) -> bool:
        """What a template only prints above its first `spec:`, such as an annotation, does not count."""
        head, line, rest = _COMMENT.sub("", self._texts.get(file, "")).partition("\nspec:")
        if not (asks := self.asks_cluster([file])) or not line or self.sets_values_from_cluster:
            return asks
        code = " ".join([*(it for it in _ACTION.findall(head) if re.match(_STEERS, it)), *_ACTION.findall(rest)])
        called = _CALL.findall(code)
        return "" in called or _asks_cluster(code) or self.asks_cluster(called)

    @cached_property
    def sets_values_from_cluster(self) -> bool:
        """Then any other template may read what it found."""
        return any(_SETS_VALUES.search(code) and _asks_cluster(code) for code in map(" ".join, self._code.values()))

    def words_compared(self, files: Iterable[str]) -> set[str]:
        actions = (each for each in _ACTION.findall(self.reached_from(files)) if re.search(_COMPARES, each))
        return set(re.findall(r"\w+", " ".join(actions)))

    def may_choose_by(self, file: str, keys: Set[str]) -> bool:
        """Whether the template reads one of these keys, and also compares or looks up anything at all."""
        code = self.reached_from([file]) if keys else ""
        return _CHOOSES.search(code) is not None and not keys.isdisjoint(re.findall(r"[\w-]+", code))

    def reached_from(self, files: Iterable[str]) -> str:
        if (key := tuple(files)) not in self._reached:
            self._reached[key] = " ".join(self.pieces_from(key))
        return self._reached[key]

    def pieces_from(self, files: Iterable[str]) -> list[str]:
        """The code of these files, and of each named template that they reach."""
        return [code for name in sorted(reachable(files, self._calls)) for code in self._code.get(name, ())]

    def _called_by(self, owner: str) -> Iterable[str]:
        called = [name for code in self._code.get(owner, ()) for name in _CALL.findall(code)]
        return self._code.keys() - self._in_file if "" in called else called  # a computed name may be any


def varies(text: str) -> bool:
    """Whether it would use chance or the time, if a chart ran it as a template."""
    return bool(_named_in(" ".join(_ACTION.findall(text)), VARYING))


def asks_cluster(text: str) -> bool:
    """Whether it would, if a chart ran it as a template."""
    return any(map(_asks_cluster, _ACTION.findall(text)))


def with_calls_replaced(text: str, functions: Mapping[str, str]) -> str:
    """`functions` gives the code that takes the place of each function's name."""
    if not (names := _named_in(text, functions)):
        return text
    call = re.compile(rf"{_STRING}|(?<![\w.$])({'|'.join(names)})\b")

    def replaced(action: re.Match[str]) -> str:
        code = action[0]
        return call.sub(lambda it: functions.get(it[1], it[0]), code) if any(it in code for it in names) else code

    return _ACTION.sub(replaced, text)


def _named_in(code: str, functions: Iterable[str]) -> list[str]:
    return [name for name in functions if name in code and re.search(rf"{name}\b(?<![\w.$]{name})", code)]


@lru_cache(maxsize=1024)
def _asks_cluster(code: str) -> bool:
    return any(word in code for word in _CLUSTER_WORDS) and bool(_ASKS_CLUSTER.search(re.sub(_STRING, "", code)))


def _is_partial(name: str) -> bool:
    return name.rpartition("/")[2].startswith("_")


def place_in_chart(data: Data, field: Field, template: File, defaults: Sequence[File]) -> Location | None:
    """Where a chart of this repository writes a field of an object that it renders.

    That is in `defaults` (the strongest last) if the template only copies a value. None for other charts.
    """
    if template.derived or template.is_external:
        return None
    roots = list(roots_of(template, read_documents(_without_actions(template.text.chars))))
    identity = (("kind",), ("metadata", "name"), field)
    root = max(roots, key=lambda root: [_holds(root.find(*each), data, each) for each in identity], default=None)
    if root is None or not (place := root.find(*field)):
        return root and root.nearest(field)
    written = template.text.chars[place.node.start : place.node.end] if place.scalar else ""
    for path in (found[1:].split(".") for found in _VALUE.findall(written)):
        for file in (each for each in reversed(defaults) if not each.derived and not each.is_external):
            default = next((each.find(*path) for each in roots_of(file)), None)
            if default and _holds(default, data, field):
                return default
    return place


def _holds(place: Location | None, data: Data, field: Field) -> bool:
    scalar = place.scalar if place else None
    return scalar is not None and scalar.text == as_text(value_at(data, *field))


def _without_actions(text: str) -> str:
    """YAML with the same positions: `name: {{ .Release.Name }}` gets a word of that length, and `{{ end }}` blanks."""

    def filler(action: re.Match[str]) -> str:
        before = text[text.rfind("\n", 0, action.start()) + 1 : action.start()]
        is_word = before.strip() and "\n" not in action[0] and not _GIVES_NO_WORD.search(action[0])
        return re.sub(r"[^\r\n]", "_" if is_word else " ", action[0])

    return _ACTION.sub(filler, text)
