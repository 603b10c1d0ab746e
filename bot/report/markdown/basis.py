"""What a check was based on, and the command that repeats it. Nowhere else does GitHub show a command."""

from __future__ import annotations

from shlex import quote

from msgspec import Struct

from bot.core.analysis.report import Report
from bot.core.message import Message, listing, msg
from bot.core.settings.model import FILE_NAME
from bot.report.markdown.quoting import block, folded, inline, paragraphs, span
from bot.report.version import version

MOVE_HEADING = "**The base branch moved.**"


class SharedSettings(Struct, frozen=True):
    """Where the organisation's settings were read."""

    repository: str
    clone_url: str
    commit: str
    path: str


class Basis(Struct, frozen=True):
    repository: str
    """As `owner/name`."""
    head: str
    base: str | None = None
    """For a pull request, None only if preflux failed before it knew the commit."""
    merged_into: str = ""
    """The base branch of a pull request. Other heads are compared with their base as they are."""
    organisation: SharedSettings | None = None
    unnamed_settings: bool = False
    """An organisation's settings may apply too, but their location is private or unknown."""
    is_offline: bool = False
    arguments: tuple[str, ...] = ()
    """For the command, from the Action's inputs."""
    follows_base: bool = False
    """The check is made again if a push to the base branch changes its result."""


class BaseMove(Struct, frozen=True):
    """The push to the base branch that made a pull request fail."""

    branch: str
    commit: str
    since: str = ""
    """The last commit with which it passed, if any of those that follow may be the cause."""


def blame(move: BaseMove) -> str:
    """One line. GitHub makes a link of a bare SHA."""
    cause = f"one of the commits after {move.since}, up to {move.commit}," if move.since else f"commit {move.commit}"
    return (
        f"{MOVE_HEADING} This pull request passed until {cause} came to {span(move.branch)}, and fails together with"
        " that. Merge the base branch into yours to see both changes, and repair it here."
    )


def basis_section(basis: Basis | None, report: Report | None) -> str | None:
    """With no report, preflux failed."""
    if basis is None:
        return None
    facts = [_commits(basis, report), _settings(basis, report), f"**Version:** preflux {version()}."]
    caveats = [
        "It lacks the organisation's settings: add `--organisation FILE`." if basis.unnamed_settings else "",
        "" if basis.is_offline else "It fetches charts and other sources anew, with your own logins.",
    ]
    repetition = paragraphs(
        f"Run this in a clone of {span(basis.repository)}. It changes no file there.",
        block(command(basis, report), "sh"),
        " ".join(filter(None, caveats)),
    )
    return paragraphs(
        "### What this check is based on",
        "\n".join(f"- {each}" for each in facts),
        folded("Repeat it on your machine", repetition),
    )


def command(basis: Basis, report: Report | None) -> str:
    """It names commits and not branches, which move. GitHub serves a fork's commit from the base repository too."""
    base = basis.base or (basis.merged_into and f"refs/remotes/origin/{basis.merged_into}")
    wanted = basis.base or (base and f"+refs/heads/{basis.merged_into}:{base}")
    steps = [f"git fetch origin {basis.head} {quote(wanted)}" if wanted else f"git fetch origin {basis.head}"]
    check = ["preflux check", *map(quote, basis.arguments), *(["--base", quote(base)] if base else [])]
    check += ["--head", basis.head]
    check += ["--no-merge"] if base and not basis.merged_into else []
    check += [] if base else ["--show-advice"]
    check += ["--offline"] if basis.is_offline else []
    check += ["--allow-empty"] if report and report.is_empty else []
    if shared := basis.organisation:
        steps += [
            f'settings=$(mktemp -d) && git clone -q {quote(shared.clone_url)} "$settings"',
            f'git -C "$settings" checkout -q {shared.commit}',
        ]
        check += ["--organisation", f'"$settings"/{quote(shared.path)}']
    return " &&\n".join([*steps, " ".join(check)])


def _commits(basis: Basis, report: Report | None) -> str:
    if not basis.merged_into:
        compared = f"compared with {basis.base}" if basis.base else "as a whole, with no base to compare it with"
        return f"**Commits:** {basis.head}, {compared}."
    at = f" at {basis.base}" if basis.base else ""
    later = " A later push to that branch renews this check only if it changes the result."
    how = "unmerged, since it conflicts with" if report and report.has_conflict else "as merged into"
    return f"**Commits:** {basis.head}, {how} {span(basis.merged_into)}{at}." + (later if basis.follows_base else "")


def _settings(basis: Basis, report: Report | None) -> str:
    commit = basis.base or (None if basis.merged_into else basis.head)
    at = Message((commit or "the base branch's tip",))
    if report is None:
        said = [msg("{} at {}, if there is one", FILE_NAME, at)]
    elif report.settings_files:
        said = [msg("{} at {}", listing(report.settings_files), at)]
    else:
        said = [msg("the defaults, as there is no {} at {}", FILE_NAME, at)]
    if shared := basis.organisation:
        said.append(msg("the organisation's {} of {} at {}", shared.path, shared.repository, shared.commit))
    elif basis.unnamed_settings:
        said.append(msg("any of the organisation, which cannot be named here"))
    edits = " The summary above says which of this change's edits to them count."
    return f"**Settings:** {'; and '.join(map(inline, said))}." + (edits if report and report.settings_changes else "")
