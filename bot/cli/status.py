"""The exit status, and the reason if there is no verdict."""

from __future__ import annotations

import errno
import os
from pathlib import Path
from typing import TYPE_CHECKING

from bot.core.errors import PrefluxError
from bot.report.visible import visible

if TYPE_CHECKING:
    from bot.core.analysis.report import Report

FOUND_ERRORS, NO_VERDICT = 1, 2
_MACHINE_TROUBLE = dict.fromkeys((errno.ENOSPC, errno.EDQUOT), "make room for the output, the cache and TMPDIR") | {
    errno.EMFILE: "raise the limit with `ulimit -n`"
}


def reason_for(error: Exception) -> str:
    """Why there is no verdict. A crash's own message is left out, since it could hold a Secret's value."""
    if isinstance(error, PrefluxError):
        return visible(str(error))
    if isinstance(error, OSError) and error.errno in _MACHINE_TROUBLE:
        return f"{os.strerror(error.errno)}, so there is no verdict; {_MACHINE_TROUBLE[error.errno]}"
    import traceback

    frames = "".join(traceback.format_tb(error.__traceback__)).rstrip()
    cause = f" ({os.strerror(error.errno)})" if isinstance(error, OSError) and error.errno else ""
    return f"crashed with {type(error).__name__}{cause}, which is a bug; there is no verdict\n{frames}"


def status_in(root: Path, report: Report, *, allow_empty: bool) -> int:
    """Like `status_of`, with advice for the command line."""
    if report.is_empty and not (report.errors or report.had_clusters or allow_empty):
        raise PrefluxError(
            f"found no cluster and nothing to build in {root.resolve()}, so there is no verdict; give the root"
            " of a Flux repository, or name a cluster's directory with --entry. --allow-empty lets this pass"
        )
    return status_of(report, allow_empty=allow_empty)


def status_of(report: Report, *, allow_empty: bool) -> int:
    """Raises PrefluxError if nothing was checked: a wrong path must not pass for good."""
    if report.errors:
        return FOUND_ERRORS
    if report.lost_every_cluster:
        raise PrefluxError("the base has a cluster, and after this change preflux finds none")
    if report.is_empty and not allow_empty:
        raise PrefluxError("found no cluster and nothing to build, so there is no verdict")
    return 0
