"""A checkout as source-controller archives it, and what it leaves out.

The patterns look like Git's, but each path is judged alone, so `!app/a.yaml` brings a file back from an excluded
`app/`. Libraries for .gitignore follow Git there.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import lru_cache

from msgspec import Struct
from msgspec.structs import replace

from bot.core.memo import once_for_each
from bot.core.source.read_tracker import Dependencies, ReadTracker
from bot.core.source.tree import ROOT, Tree, ancestors, clamp, is_within, parent
from bot.core.source.values import Data, list_at, text_at

_SPECIAL = re.compile(r"[*?[\\]")
IGNORE_FILE = ".sourceignore"
_ALWAYS = ".git/ .gitignore .gitmodules .gitattributes"
_DEFAULTS = """*.jpg *.jpeg *.gif *.png *.wmv *.flv *.tar.gz *.zip .github/ .circleci/ .travis.yml .gitlab-ci.yml
appveyor.yml .drone.yml cloudbuild.yaml codeship-services.yml codeship-steps.yml **/.goreleaser.yml **/.sops.yaml
**/.flux.yaml"""


class Archiver:
    """It archives once for each way of filtering."""

    def __init__(self, repository: Tree) -> None:
        self.repository = repository
        self._made: dict[object, Tree] = {}

    def below(self, directory: str) -> Archiver:
        """For a source that holds one directory of the repository."""
        if directory == ROOT:
            return self
        files = self.repository.files.items()
        return Archiver(Tree({name[len(directory) + 1 :]: file for name, file in files if is_within(name, directory)}))

    def archive(self, spec: Data, included: Mapping[int, Tree] | None = None) -> Tree:
        """`included` has the artifact for each item of `spec.include` that could be seen."""
        sparse, given = _sparse_paths(spec), included or {}
        includes = tuple(
            (text_at(each, "fromPath"), text_at(each, "toPath") or text_at(each, "repository", "name"), given.get(at))
            for at, each in enumerate(list_at(spec, "include"))
        )
        key = sparse, includes, spec.get("recurseSubmodules") is True, text_at(spec, "ignore")
        if key not in self._made:
            tree = self.repository
            files = {name: file for name, file in tree.files.items() if not sparse or name.startswith(sparse)}
            checkout = replace(tree, files=files, unseen=tree.unseen | self._submodules(spec))
            for start, target, other in includes:
                checkout = _with_included(checkout, clamp(start), clamp(target), other)
            self._made[key] = without_ignored(checkout, text_at(spec, "ignore"))
        return self._made[key]

    def _submodules(self, spec: Data) -> set[str]:
        listed = self.repository.files.get(".gitmodules") if spec.get("recurseSubmodules") is True else None
        paths = re.findall(r"^\s*path\s*=(.+)", listed.text.chars, re.MULTILINE) if listed else []
        return {clamp(path.strip()) for path in paths}


def _sparse_paths(spec: Data) -> tuple[str, ...]:
    return tuple(path.removeprefix("./") for path in list_at(spec, "sparseCheckout") if isinstance(path, str))


class TrackedArchiver(Archiver):
    """One cluster's view of an archiver that all share."""

    def __init__(self, shared: Archiver, tracker: ReadTracker) -> None:
        super().__init__(tracker.over(shared.repository))
        self._shared, self._tracker = shared, tracker

    def archive(self, spec: Data, included: Mapping[int, Tree] | None = None) -> Tree:
        # What is there decides whether the directories above it are in the archive.
        self._tracker.listed.update(map(parent, _sparse_paths(spec)))
        return self._tracker.over(self._shared.archive(spec, included))


def answers_in_archives(dependencies: Dependencies, repository: Tree) -> str:
    """For dependencies that were noted in archives of the repository, too."""
    return dependencies.answers_in(repository) + _filters_of(repository)


def affected_by(tree: Tree, other: Tree) -> Callable[[Dependencies], bool]:
    """Tells whether a result with these dependencies may differ between the two trees."""
    outlines = [(each.files.keys(), each.links, each.unseen, _filters_of(each)) for each in (tree, other)]
    if outlines[0] != outlines[1]:
        return lambda dependencies: answers_in_archives(dependencies, tree) != answers_in_archives(dependencies, other)
    changed = other.changed_since(tree)  # most changes only edit files
    return lambda dependencies: dependencies.reads_any(changed)


@once_for_each
def _filters_of(repository: Tree) -> str:
    """A digest of the files that make an archive differ from the repository."""
    names = sorted(name for name in repository.files if name.endswith((IGNORE_FILE, ".gitmodules")))
    return Dependencies(frozenset(names)).answers_in(repository)


def _with_included(checkout: Tree, start: str, target: str, other: Tree | None) -> Tree:
    def moved(name: str) -> str:
        return clamp(f"{target}/{name if start == ROOT else name.removeprefix(start)}")

    files = {moved(name): file for name, file in other.files.items() if is_within(name, start)} if other else {}
    unseen = {moved(name) for name in other.unseen if is_within(name, start)} if other and files else {target}
    return checkout.with_more(files, unseen)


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
