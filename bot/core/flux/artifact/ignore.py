"""What source-controller leaves out of an artifact.

The patterns look like Git's, but each path is judged alone, so `!app/a.yaml` brings a file back from an excluded
`app/`. Libraries for .gitignore follow Git there.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache

from msgspec import Struct

from bot.core.source.tree import ROOT, Tree, ancestors, clamp, parent

_SPECIAL = re.compile(r"[*?[\\]")
IGNORE_FILE = ".sourceignore"
_ALWAYS = ".git/ .gitignore .gitmodules .gitattributes"
_DEFAULTS = """*.jpg *.jpeg *.gif *.png *.wmv *.flv *.tar.gz *.zip .github/ .circleci/ .travis.yml .gitlab-ci.yml
appveyor.yml .drone.yml cloudbuild.yaml codeship-services.yml codeship-steps.yml **/.goreleaser.yml **/.sops.yaml
**/.flux.yaml"""


def without_ignored(tree: Tree, spec_ignore: str = "") -> Tree:
    """`tree` after its .sourceignore files and the source's `spec.ignore`."""
    own = [name for name in tree.files if f"/{name}".endswith(f"/{IGNORE_FILE}")]
    patterns = [
        pattern
        for name in sorted(own, key=lambda name: name.count("/"))
        # Go reads the bytes as they are: a byte order mark spoils the first pattern.
        for pattern in _parse(tree.files[name].blob.data.decode(errors="replace").split("\n"), parent(name))
    ]
    return filtered(tree, patterns + _parse(spec_ignore.split("\n")))


def is_ignored_by_git(name: str, tree: Tree) -> bool:
    """Near enough for a hint: it is judged as a path of an artifact is."""
    files = {each: tree.files.get(clamp(f"{each}/.gitignore")) for each in ancestors(name)}
    patterns = [each for at, file in files.items() if file for each in _parse(file.text.chars.split("\n"), at)[::-1]]
    return next((not pattern.includes for pattern in patterns if pattern.matches(name.split("/"))), False)


@lru_cache(maxsize=65536)
def matches_segment(pattern: str, name: str) -> bool:
    """Go's `filepath.Match`."""
    if not _SPECIAL.search(ending := pattern.removeprefix("*")):
        return name == pattern if ending == pattern else name.endswith(ending) and name != ""
    from wcmatch import fnmatch  # slow to import, and most patterns are a name or an ending

    return fnmatch.fnmatch(name, pattern.replace("[!", "[\\!"), flags=fnmatch.DOTMATCH | fnmatch.FORCEUNIX)


class _Pattern(Struct, frozen=True):
    domain: list[str]
    segments: list[str]
    includes: bool
    directory_only: bool

    @property
    def clue(self) -> str:
        """Text that every matching path holds."""
        plain = (segment.lstrip("*") for segment in self.segments)
        return max((_SPECIAL.split(segment)[0] for segment in plain), key=len)

    def matches(self, path: Sequence[str]) -> bool:
        depth = len(self.domain)
        if path[:depth] != self.domain:
            return False
        rest = path[depth:]
        if len(self.segments) == 1:
            return any(matches_segment(self.segments[0], name) for name in rest[: -1 if self.directory_only else None])
        matched = may_skip = False
        for segment in filter(None, self.segments):
            if segment == "**":
                may_skip = True
                continue
            candidates = enumerate(rest if may_skip else rest[:1])
            found = next((at for at, name in candidates if matches_segment(segment, name)), None)
            if found is None or "**" in segment:
                return False
            rest, matched, may_skip = rest[found + 1 :], True, False
        return matched and bool(rest or not self.directory_only)


def _parse(lines: Iterable[str], directory: str = ROOT) -> list[_Pattern]:
    patterns = []
    for line in lines:
        if line.strip() and not line.startswith("#"):
            text = line.removesuffix("\r").removeprefix("!")
            text = text if text.endswith("\\ ") else text.rstrip(" ")
            domain = [] if directory == ROOT else directory.split("/")
            patterns.append(_Pattern(domain, text.removesuffix("/").split("/"), line[0] == "!", text.endswith("/")))
    return patterns


def filtered(tree: Tree, own: Sequence[_Pattern] = ()) -> Tree:
    """Without what the patterns exclude. One pattern of the user's turns off every default."""
    strongest_first = [*_parse(_ALWAYS.split()), *(own or _parse(_DEFAULTS.split()))][::-1]
    clues = re.compile("|".join(re.escape(pattern.clue) for pattern in strongest_first))

    def is_kept(name: str) -> bool:
        path = name.split("/")
        return next((pattern.includes for pattern in strongest_first if pattern.matches(path)), True)

    dropped = {name for name in filter(clues.search, tree.files) if not is_kept(name)}
    files = {name: file for name, file in tree.files.items() if name not in dropped}
    return Tree(files, tree.links, tree.unseen, tree.kept_directories.union(map(parent, dropped | tree.links)))
