"""An immutable set of files. A directory, a commit, an artifact and an edited copy of any of them are all Trees."""

from __future__ import annotations

import hashlib
import posixpath
from collections.abc import Callable, Iterable, Iterator, Mapping, Set
from functools import cached_property, lru_cache

from msgspec import Struct, field
from msgspec.structs import replace

from bot.core.errors import PrefluxError
from bot.core.memo import grouped
from bot.core.source.document import UNDECODED, Document, read_documents
from bot.core.source.edits import Edit, apply_edits
from bot.core.source.text import Text

ROOT = "."
YAML_SUFFIXES = (".yaml", ".yml")
MOST_FILES = 200_000
MOST_YAML_BYTES = 512 << 20
"""A file that is not YAML counts for nothing until a build reads it."""


class Blob:
    """A file's contents, read and parsed at most once."""

    def __init__(self, load: Callable[[], bytes], digest: str | None = None) -> None:
        self._load, self._digest = load, digest

    @classmethod
    def of(cls, data: bytes) -> Blob:
        return cls(lambda: data)

    def __reduce__(self) -> tuple[object, ...]:
        return Blob.of, (self.data,)

    @cached_property
    def data(self) -> bytes:
        return self._load()

    @property
    def digest(self) -> str:
        """Git's id for the contents, so that a work tree compares with a commit that was never read."""
        # In Python 3.11 all blobs share the lock of a `cached_property`. Loading one blob can ask for the digest of
        # another, so with a lock here too, two threads could wait for each other for ever.
        if self._digest is None:
            self._digest = hashlib.sha1(b"blob %d\0%b" % (len(self.data), self.data)).hexdigest()
        return self._digest

    @cached_property
    def text(self) -> Text:
        return Text.decode(self.data)

    @cached_property
    def documents(self) -> tuple[Document, ...]:
        """Those that kustomize reads. It finds no `---` in the bytes of UTF-16, so it stops after the first."""
        found = read_documents(self.text.chars if self.editable else self.text.chars.replace("\ufffd", UNDECODED))
        filled = (at for at, each in enumerate(found, 1) if each.root or each.problem)
        return found if self.text.encoding == "utf-8" else found[: next(filled, None)]

    @cached_property
    def editable(self) -> bool:
        """Whether the text encodes to the very same bytes, so that an edit changes no others."""
        return self.text.encode(self.text.chars) == self.data


class File(Struct, frozen=True):
    path: str
    """Where it is in the repository, or its address if it is foreign. An artifact may hold it under another name."""
    blob: Blob
    derived: bool = False
    """It was made from that file, so its positions are not that file's."""

    @property
    def text(self) -> Text:
        return self.blob.text

    @property
    def is_external(self) -> bool:
        return is_external(self.path)


class Tree(Struct, frozen=True, eq=False, dict=True, weakref=True):
    """Names are relative, normalised and use `/`. The root directory is `ROOT`."""

    files: Mapping[str, File] = field(default_factory=dict)
    links: frozenset[str] = frozenset()
    """Symbolic links. They are never followed."""
    unseen: frozenset[str] = frozenset()
    """Directories whose contents are kept elsewhere, such as submodules."""
    kept_directories: frozenset[str] = frozenset()
    """Directories that exist even with no file in them."""
    submodules: Mapping[str, str] = field(default_factory=dict)
    """The commit of each, in a tree that was read from Git."""
    untracked: frozenset[str] = frozenset()
    """In a checkout, the files that have not been added to Git, and that it does not ignore."""

    @classmethod
    def of(cls, contents: Mapping[str, bytes]) -> Tree:
        return cls({path: File(path, Blob.of(data)) for path, data in contents.items()})

    @cached_property
    def _children(self) -> dict[str, set[str]]:
        return _children_among(tuple(self.files), (ROOT, *self.kept_directories, *self.unseen))

    @property
    def directories(self) -> Iterable[str]:
        return self._children.keys()

    def is_directory(self, name: str) -> bool:
        return name in self._children

    def children(self, directory: str) -> list[str]:
        """The full names of the files and directories in `directory`, sorted."""
        return sorted(self._children.get(directory, ()))

    def names_below(self, directory: str) -> Iterator[str]:
        """Of the files at any depth."""
        waiting = self.children(directory)[::-1]
        while waiting:
            if (name := waiting.pop()) in self.files:
                yield name
            else:
                waiting += self.children(name)[::-1]

    def yaml_files(self) -> list[File]:
        return [self.files[name] for name in sorted(self.files) if name.endswith(YAML_SUFFIXES)]

    def at_address(self, address: str) -> Tree:
        """The same names, for files that are not this repository's."""
        files = {name: replace(file, path=f"{address}//{name}") for name, file in self.files.items()}
        return replace(self, files=files)

    def with_more(self, files: Mapping[str, File], unseen: Set[str]) -> Tree:
        return replace(self, files={**self.files, **files}, unseen=self.unseen | unseen)

    def with_edits(self, edits: Iterable[Edit]) -> Tree:
        files = dict(self.files)
        for path, its_edits in grouped(edits, lambda edit: edit.path).items():
            text = files[path].text if path in files else Text("")
            files[path] = File(path, Blob.of(text.encode(apply_edits(text.chars, its_edits))))
        return replace(self, files=files)

    def changed_since(self, earlier: Tree, suffixes: tuple[str, ...] = ("",)) -> list[str]:
        """The names of the files that are new here or have other contents."""
        return sorted(
            name
            for name, file in self.files.items()
            if name.endswith(suffixes)
            if (old := earlier.files.get(name)) is None
            or (old.blob is not file.blob and old.blob.digest != file.blob.digest)
        )


@lru_cache(maxsize=4)  # most changes only edit files, so base and head have the same names
def _children_among(files: tuple[str, ...], directories: tuple[str, ...]) -> dict[str, set[str]]:
    children: dict[str, set[str]] = {name: set() for name in directories}
    for name in [*files, *children]:
        while name != ROOT:
            is_known = (above := parent(name)) in children
            children.setdefault(above, set()).add(name)
            name = ROOT if is_known else above
    return children


def is_external(path: str) -> bool:
    """Whether it is the address of a file that was fetched. No path of the repository holds `//`."""
    return "//" in path


def parent(name: str) -> str:
    return name.rpartition("/")[0] or ROOT


def ancestors(name: str) -> Iterator[str]:
    """The nearest first, and ROOT last."""
    while name != ROOT:
        yield (name := parent(name))


def join(directory: str, relative: str) -> str | None:
    """The name that `relative` has from `directory`, or None if it leaves the tree."""
    name = posixpath.normpath(posixpath.join(directory, relative))
    return None if name.partition("/")[0] in ("", "..") else name


def clamp(path: str) -> str:
    """The name of a path that cannot leave the tree: `../x`, `/x` and `./x` are all `x`."""
    return posixpath.normpath("/" + path).lstrip("/") or ROOT


def is_within(name: str, directory: str) -> bool:
    return directory in (ROOT, name) or name.startswith(directory + "/")


def check_size(files: int = 0, yaml_bytes: int = 0) -> None:
    if files > MOST_FILES:
        raise PrefluxError(f"the repository has more than the limit of {MOST_FILES:,} files")
    if yaml_bytes > MOST_YAML_BYTES:
        raise PrefluxError(f"the repository has more than the limit of {MOST_YAML_BYTES >> 20} MB of YAML")
