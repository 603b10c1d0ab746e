"""The result of an analysis, and the only input of every format. It holds no Secret's value."""

from __future__ import annotations

from typing import Literal

from msgspec import Struct

from bot.core.analysis.diff.changes import Changes
from bot.core.message import Message


class Hunk(Struct, frozen=True):
    """Whole lines to replace, without line endings or a byte order mark."""

    path: str
    line: int
    """The first line of `old`, from 1."""
    old: tuple[str, ...]
    """Empty only for a new file: an insertion repeats the line that it follows."""
    new: tuple[str, ...]

    @property
    def end_line(self) -> int:
        return self.line + max(len(self.old), 1) - 1


class ProvedFix(Struct, frozen=True):
    """It was proved as a whole: one hunk of several may not work alone."""

    title: Message
    safe: bool
    """It is the only possible reading. Otherwise it is a good guess for a person to confirm."""
    hunks: tuple[Hunk, ...]
    patch: str
    """The same change as a unified diff."""
    masked: bool = False
    """A Secret's value is hidden in `hunks`, so they can be shown but not applied."""


class Excerpt(Struct, frozen=True):
    """Lines of a finding's file, from `line` on."""

    line: int
    lines: tuple[str, ...]


class Deletion(Struct, frozen=True):
    """Text that the change removes."""

    path: str
    line: int
    """The first of `lines`, in the base's file."""
    lines: tuple[str, ...]
    is_whole_file: bool


class Excuse(Struct, frozen=True):
    """What a repository can do about a finding that is wrong."""

    name: str
    """Of its rule, as an ignore comment and the settings write it."""
    takes_comment: bool = True
    """Its line is in a file of the head, and a comment can stand above it."""
    is_for_one_change: bool = False
    """The comment counts only for the change that writes it."""


class Diagnostic(Struct, frozen=True):
    """One cause, for all the clusters that it hits."""

    fingerprint: str
    """Hex digits that stay the same while the fault does, wherever its line moves. Unique in a report."""
    rule: str
    severity: Literal["error", "warning"]
    message: Message
    """A headline that stands alone, with no final stop."""
    path: str
    line: int
    end_line: int
    column: int
    """From 1, in characters."""
    end_column: int
    """Just past the last character, on `end_line`."""
    excerpt: Excerpt
    label: Message | None = None
    """A few words to stand beside the marked text."""
    clusters: tuple[str, ...] = ()
    impact: Message | None = None
    """What would fail, and where: "Flux will fail to apply Kustomization `flux-system/apps` on `clusters/prod`"."""
    flux_says: str = ""
    """The message that Flux would give. It may quote the author."""
    notes: tuple[Message, ...] = ()
    """Facts of this case, such as where a guess comes from."""
    why: Message | None = None
    """A sentence or two on why this kind of fault matters."""
    help: Message | None = None
    """What to do, for when there is no fix."""
    example: str = ""
    """YAML that illustrates `help`. Nothing has proved it."""
    fix: ProvedFix | None = None
    is_advice: bool = False
    """A warning of something that works as things stand."""
    chart_says: str = ""
    """What a chart's own `fail` or `required` says. Its author wrote it for this moment, so it is shown first."""
    deletion: Deletion | None = None
    """The cause, if that is removed text. `path` and `line` then say only where it was, or what built it."""
    about: str = ""
    """What its rule looks for, in a sentence or two of our own Markdown."""
    excuse: Excuse | None = None
    """None if neither a comment nor a setting counts."""
    is_locked: bool = False
    """The organisation lets no repository excuse it."""

    @property
    def is_beside_its_cause(self) -> bool:
        """The cause is removed text and there is no fix, so a mark on its line would blame an innocent neighbour."""
        return self.deletion is not None and self.fix is None


class Ignored(Struct, frozen=True):
    """A finding that a `# preflux: ignore[rule] reason` comment excuses."""

    finding: Diagnostic
    reason: str
    is_new: bool
    """The base did not have it."""


class Unchecked(Struct, frozen=True):
    path: str
    reason: Message
    is_preexisting: bool = False
    """The base has the same gap, so it is not this change that leaves it unchecked."""


class NotInGit(Struct, frozen=True):
    """A file on disk that a build needs, and that a commit would lack."""

    path: str
    is_ignored: bool
    is_checked: bool
    """The report is for a tree that has it."""


class Stats(Struct, frozen=True):
    """What was rendered, counted once for each cluster."""

    clusters: int
    kustomizations: int
    objects: int
    directories: int = 0
    """The entry points that are no cluster: bases, and parts of clusters that are kept elsewhere."""


class Coverage(Struct, frozen=True):
    """The objects that a change adds, alters or removes, and how many of them preflux could check."""

    changed: int
    checked: int

    @property
    def is_whole(self) -> bool:
        return self.checked >= self.changed


class Report(Struct, frozen=True):
    findings: tuple[Diagnostic, ...]
    """Errors first. With a base, only what the change brings."""
    unchecked: tuple[Unchecked, ...]
    stats: Stats
    assumptions: tuple[Message, ...] = ()
    existing: tuple[Diagnostic, ...] = ()
    """Faults that the base has too. They never block, and carry no fix."""
    coverage: Coverage | None = None
    """Counted once for each cluster. None without a base."""
    ignored: tuple[Ignored, ...] = ()
    changes: Changes | None = None
    """None without a base."""
    is_advisory: bool = False
    """The settings ask the App not to block, both before the change and after it."""
    settings_changes: tuple[Message, ...] = ()
    is_base_unseen: bool = False
    """The base passes a limit, so the head was not compared with it."""
    had_clusters: bool = False
    """Flux applied the base to a cluster."""
    unchecked_images: int = 0
    """Of those that the change brings. Their objects may count as checked."""
    settings_files: tuple[str, ...] = ()
    """The settings and house rules that were in force: the base's, if there is one."""
    old_assumptions: frozenset[Message] = frozenset()
    """Those of `assumptions` that held for the base too."""
    not_in_git: tuple[NotInGit, ...] = ()
    distinct_coverage: Coverage | None = None
    """As an author counts: each object once, and as checked only if it was on every cluster where it changes."""
    has_conflict: bool = False
    """The head does not merge into the base, so it was compared with their merge base."""

    @property
    def is_empty(self) -> bool:
        """preflux found no cluster, and nothing to build."""
        return not (self.stats.clusters or self.stats.directories)

    @property
    def lost_every_cluster(self) -> bool:
        return self.had_clusters and self.is_empty

    @property
    def fails(self) -> bool:
        return bool(self.errors) or self.lost_every_cluster

    @property
    def is_unexamined(self) -> bool:
        """The change does something, and nothing of that could be judged."""
        return self.is_base_unseen or bool(self.coverage and self.coverage.changed and not self.coverage.checked)

    @property
    def errors(self) -> tuple[Diagnostic, ...]:
        return tuple(finding for finding in self.findings if finding.severity == "error")
