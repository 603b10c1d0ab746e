"""Usage: python -m demo [REPO [BASE]]"""

from __future__ import annotations

import signal
import sys
import tempfile
from pathlib import Path

from bot.core.errors import PrefluxError
from bot.report.visible import visible
from bot.report.wording import count
from bot.server.manifest import manifest
from demo.checkout import Change
from demo.display import say, show_check, show_conversation, step
from demo.server import Server
from standin.author import Author
from standin.github import GitHub
from standin.state import Pull

_SAMPLE = Path(__file__).with_name("sample")


def main(repo: str = "", base: str = "") -> None:
    if bool(repo) != bool(base):
        raise PrefluxError("give both REPO and BASE, as in: make demo REPO=../fleet BASE=origin/main")
    change = Change.of(Path(repo).expanduser(), base) if repo else None
    with tempfile.TemporaryDirectory() as scratch, GitHub(Path(scratch, "github")) as github:
        github.register(manifest(github.url, github.url))
        step("Starting `preflux serve` against a stand-in for GitHub, on loopback")
        with Server(github, Path(scratch)) as server:
            author = Author(github, github.create_repository())
            pull = _open_change(author, change, base) if change else _open_sample(author)
            conclusion = _show_verdict(server, author, pull)
            if suggestions := author.suggestions(pull):
                where = ", in the stand-in's copy only" if change else ""
                step(f"Committing {count(len(suggestions), 'suggestion')}{where}")
                author.commit_suggestions(pull)
                conclusion = _show_verdict(server, author, pull)
    if not change and (conclusion != "success" or not suggestions):
        raise PrefluxError("the sample's suggestions did not turn its check green")


def _open_sample(author: Author) -> Pull:
    files = _files_in(_SAMPLE / "change")
    step("Opening a pull request that adds a billing service")
    for path in files:
        say(f"  {path}")
    author.commit_to_main(_files_in(_SAMPLE / "main"))
    return author.open_pull(files)


def _open_change(author: Author, change: Change, base: str) -> Pull:
    step(f"Opening a pull request from HEAD ({change.head:.7}) of {change.root}, which left {base} at {change.base:.7}")
    if change.has_uncommitted_files():
        say("Uncommitted changes are left out, as in any pull request; `preflux check --base` sees them.")
    if change.base == change.head:
        say(f"HEAD has no commit that {base} lacks, so the pull request is empty.")
    author.repository.ssh_url = change.url  # so that a source with that address is known for this repository
    author.commit_to_main({}, change.copy_tree(change.base, author.repository.git))
    return author.open_pull({}, change.copy_tree(change.head, author.repository.git))


def _show_verdict(server: Server, author: Author, pull: Pull) -> str:
    run = server.verdict(author, pull)
    show_conversation(pull)
    show_check(run)
    return str(run["conclusion"])


def _files_in(directory: Path) -> dict[str, bytes]:
    return {path.relative_to(directory).as_posix(): path.read_bytes() for path in sorted(directory.rglob("*.yaml"))}


if __name__ == "__main__":
    for number in (signal.SIGHUP, signal.SIGTERM):  # so that the server is stopped too
        signal.signal(number, signal.default_int_handler)
    try:
        main(*sys.argv[1:3])
    except PrefluxError as error:
        print(f"demo: {visible(str(error))}", file=sys.stderr)
        sys.exit(2)
    except KeyboardInterrupt:
        sys.exit(130)
