"""The `preflux` command. It exits 0 with no error, 1 with an error, and 2 when it could not do its job.

Each subcommand imports what it needs only when it runs, to keep `--help` and a warm check quick.
"""

from __future__ import annotations

import itertools
import os
import shutil
import signal
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NoReturn

import click

from bot.cli.options import format_option, head_option, with_checkout
from bot.cli.status import FOUND_ERRORS, NO_VERDICT, reason_for, status_in
from bot.cli.terminal import progress, show, show_json
from bot.core.errors import PrefluxError
from bot.report.visible import for_a_log, visible

if TYPE_CHECKING:
    from bot.cli.checkout import Base, Checkout
    from bot.core.source.tree import Tree


class _PipeAwareGroup(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:  # click would exit 1, which here means "the repository has an error"
            _die_of(signal.SIGPIPE)


def _die_of(number: signal.Signals) -> NoReturn:
    signal.signal(number, signal.SIG_DFL)
    signal.raise_signal(number)
    os._exit(128 + number)  # a container's first process is spared such signals


def _examples(*lines: str) -> str:
    return "\n".join(["\b", "Examples:", *(f"  preflux {line}" for line in lines)])


def _print_version(context: click.Context, _option: click.Parameter, is_asked: bool) -> None:
    if is_asked:
        from bot.report.version import version

        click.echo(f"preflux, version {version()}")
        context.exit()


_ENVIRONMENT = """\b
Environment:
  PREFLUX_OFFLINE=1      The same as --offline.
  PREFLUX_ALLOWED_HOSTS  The hosts to fetch charts and sources from.
  PREFLUX_CREDENTIALS    Logins for those hosts.
  PREFLUX_MIRRORS        Mirrors of those hosts, as HOST=URL.
  PREFLUX_CATALOG        Custom resources' schemas: off, a URL or a directory.
  PREFLUX_CACHE_DIR      The cache, by default ~/.cache/preflux.
  PREFLUX_KUSTOMIZE      The kustomize to run, in place of a fetched one.
  PREFLUX_HELM           The same for helm.
  NO_COLOR               Print no colour."""


@click.group(
    cls=_PipeAwareGroup,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    epilog=_examples("check", "check --base origin/main", "fix --base origin/main", "check --help")
    + f"\n\n{_ENVIRONMENT}\n\nThe exit status is 0 with no error, 1 with an error, and 2 with no verdict.",
)
@click.option(
    "--version", is_flag=True, is_eager=True, expose_value=False, callback=_print_version, help="Show the version."
)
def preflux() -> None:
    """Find what would stop Flux in a repository, at the line that causes it. It needs no cluster.

    A command's PATH is the root of the repository, by default of the one that you are in.
    """
    # Git sets these for a hook, and they would override PATH. GIT_INDEX_FILE stays: it holds the commit being made.
    for name in ("GIT_DIR", "GIT_WORK_TREE"):
        os.environ.pop(name, None)


def _command(summary: str, *examples: str) -> Callable[[Callable[..., int]], click.Command]:
    return preflux.command(short_help=summary, epilog=_examples(*examples))


@_command(
    "Report what would stop Flux.",
    "check",
    "check --base origin/main",
    "check --base origin/main --head HEAD",
    "check --entry clusters/prod",
    "check --format sarif > preflux.sarif",
)
@click.option("--base", metavar="REF", help="Report only what merging into REF would bring, as for a pull request.")
@head_option
@click.option("--no-merge", is_flag=True, help="With --base, compare with REF as it is, as for a push.")
@click.option("--strict", is_flag=True, help="With --base, fail if something that changed was not checked.")
@click.option("--show-existing", is_flag=True, help="With --base, also list the faults and gaps that REF has too.")
@click.option("--show-advice", is_flag=True, help="Show each place of advice, which the text otherwise groups by rule.")
@click.option("--tracked", is_flag=True, help="Leave out the files that have not been added to Git, as a commit does.")
@click.option("--allow-empty", is_flag=True, help="Pass a repository that has no cluster and nothing to build.")
@format_option(
    "json holds everything; sarif is for code scanning; github annotates a workflow; markdown is the App's summary.",
    *("text", "json", "sarif", "github", "markdown"),
)
@with_checkout
def check(
    checkout: Checkout,
    *,
    base: str | None,
    head: str | None,
    no_merge: bool,
    strict: bool,
    show_existing: bool,
    show_advice: bool,
    tracked: bool,
    allow_empty: bool,
    form: str,
) -> int:
    """Report what would stop Flux in the repository at PATH, by default the one that you are in.

    It builds each cluster as Flux would, charts too, and lists what it could not check. Changes that are not committed
    count, and files that Git ignores do not.

    It exits with 1 if there is an error, and with 2 if it reaches no verdict. Warnings do not fail it.
    """
    from msgspec.structs import replace

    from bot.core.analysis.analyse import analyse
    from bot.report.paths import under
    from bot.report.text.summary import Invocation, as_text

    if base is None and (strict or no_merge):
        raise PrefluxError(f"{'--strict' if strict else '--no-merge'} judges a change, so it needs --base")
    commit = None if head is None else checkout.commit(head, "--head")
    with checkout.open(tracked=tracked, commit=commit) as (tree, context):
        other = None if base is None else checkout.base(base, tree, commit, merges=not no_merge)
        tip, merge_base = _trees(other)
        report = analyse(tree, tip, replace(context, is_strict=strict), merge_base=merge_base)
    checkout.remind(report.not_in_git, err=form != "text")
    if form == "text":
        invocation = Invocation(
            head=f"commit {commit[:8]}" if commit else "the files added to Git" if tracked else "the work tree",
            base=base,
            base_commit=other.commit if other else "",
            has_organisation=context.organisation is not None,
            arguments=checkout.arguments,
            is_commit=commit is not None,
        )
        shown = under(checkout.way_to_root, report)
        show(as_text(shown, show_advice=show_advice, show_existing=show_existing, invocation=invocation))
    else:
        from bot.cli.formats import print_as

        print_as(form, report, checkout.root, tree)
    return status_in(checkout.root, report, allow_empty=allow_empty)


def _trees(base: Base | None) -> tuple[Tree | None, Tree | None]:
    return (base.tip, base.merge_base) if base else (None, None)


@_command("Repair what has a proved fix.", "fix", "fix --base origin/main", "fix --unsafe --diff")
@click.option("--base", metavar="REF", help="Fix only what merging into REF would bring.")
@click.option("--unsafe", is_flag=True, help="Also make the fixes that are a good guess. Read them afterwards.")
@click.option("--diff", is_flag=True, help="Print the changes as a patch, and write nothing.")
@click.option("--allow-empty", is_flag=True, help="With --base, pass a repository that has nothing to build.")
@with_checkout
def fix(checkout: Checkout, *, base: str | None, unsafe: bool, diff: bool, allow_empty: bool) -> int:
    """Write the safe fixes to the repository at PATH, by default the one that you are in.

    A fix is safe if it is the only possible reading. Each is proved by checking the edited repository, and none deletes
    an object that is running. Comments and layout stay, and so do each file's owner and mode. If one file cannot be
    written, none is changed.

    It exits with 1 if an error is left, and with 2 if it reaches no verdict.
    """
    from bot.core.commands.fix import repair
    from bot.core.source.writing import write_changes
    from bot.report.paths import finding_under, under
    from bot.report.text.summary import Invocation, fixes_as_text

    with checkout.open() as (tree, context):
        tip, merge_base = _trees(None if base is None else checkout.base(base, tree))
        repaired = repair(tree, context, unsafe=unsafe, base=tip, merge_base=merge_base)
    if diff:
        click.echo(repaired.patch.encode(errors="surrogateescape"), nl=False)
    else:
        write_changes(checkout.root, tree, repaired.tree)
    report, way = repaired.report, checkout.way_to_root
    checkout.remind(report.not_in_git, err=diff)
    fixed = [finding_under(way, each) for each in repaired.fixed]
    invocation = Invocation(base=base, arguments=checkout.arguments)
    show(fixes_as_text(fixed, under(way, report), invocation, is_written=not diff), err=diff)
    return status_in(checkout.root, report, allow_empty=allow_empty or base is None)


@_command("Print every object that Flux would apply.", "build --entry clusters/prod")
@with_checkout
def build(checkout: Checkout) -> int:
    """Print every object that Flux would apply, those of charts too, as one YAML stream.

    The values of Secrets are masked. What did not build goes to standard error, and then it exits with 1.
    """
    from bot.core.commands.build import render
    from bot.report.paths import finding_under, gap_under
    from bot.report.text.finding import diagnostic
    from bot.report.text.quoting import not_checked

    with checkout.open() as (tree, context):
        rendering = render(tree, context)
    for each in rendering.manifests:
        owner = each.kustomization + (f", chart of HelmRelease {each.release}" if each.release else "")
        click.echo(f"---\n# {visible(each.cluster)}: {visible(owner)}\n{each.yaml}", nl=False)
    blocks = [diagnostic(finding_under(checkout.way_to_root, each)) for each in rendering.failures]
    blocks.append(not_checked([gap_under(checkout.way_to_root, each) for each in rendering.unchecked]))
    for block in filter(None, blocks):
        show(block + "\n", err=True)
    return FOUND_ERRORS if rendering.failures else 0


@_command("Show what a change would do to each cluster.", "diff --base origin/main")
@click.option("--base", metavar="REF", required=True, help="The branch that the change would be merged into.")
@head_option
@click.option("--show-existing", is_flag=True, help="Also list what could not be rendered in REF either.")
@with_checkout
def diff(checkout: Checkout, *, base: str, head: str | None, show_existing: bool) -> int:
    """Show what merging into REF would do to each cluster: the objects, the versions and the risks.

    The values of Secrets are masked. It exits with 0 whatever changes; `preflux check` gives the verdict.
    """
    from bot.core.commands.diff import preview
    from bot.report.text.rendered_diff import changes_as_text, gaps_as_text

    commit = None if head is None else checkout.commit(head, "--head")
    with checkout.open(commit=commit) as (tree, context):
        other = checkout.base(base, tree, commit)
        result = preview(tree, other.tip, context, merge_base=other.merge_base)
    checkout.remind(result.not_in_git, err=True)
    if result.conflict:
        conflict = for_a_log(result.conflict)
        show(f"{conflict} conflicts with the base, so this is the diff since the merge base.\n", err=True)
    if result.unchecked:
        show(gaps_as_text(result.unchecked, show_existing=show_existing) + "\n", err=True)
    show(changes_as_text(result.changes, result.refusals))
    return 0  # a change is its result, not a failure


def _count_of_commits(_context: click.Context, _option: click.Parameter, written: str | None) -> int | None:
    if written is None:
        return None
    if not written.isdecimal() or not written.strip("0"):
        raise PrefluxError(f"--last takes a number of commits, 1 or more, not {written!r}")
    return int(written.lstrip("0")[:18])


@_command("Show which past commits would have been stopped.", "replay --last 100")
@click.option("--last", metavar="N", callback=_count_of_commits, help="Only the last N commits, not all of them.")
@format_option("json also holds each commit's coverage.", "text", "json")
@with_checkout
def replay(checkout: Checkout, last: int | None, form: str) -> int:
    """Show which past commits would have been stopped, why, and how long each fault stayed.

    Each first-parent commit up to HEAD is checked against the one before. A fault that stayed for months on a running
    cluster is probably preflux's mistake. It exits with 0 whatever it finds.
    """
    from bot.core.commands.replay import run
    from bot.core.source.history import read_history
    from bot.report.replay import replay_as_json, replay_as_text

    history, context = read_history(checkout.root, last), checkout.context_of_history()
    with progress("Replaying", "commits") as reach:
        done = itertools.count(1)
        result = run.replay(history, context, lambda: reach("Replaying", next(done), len(history.commits)))
    if form == "json":
        show_json(replay_as_json(result))
    else:
        show(replay_as_text(result))
    return 0  # the faults of the past are its result, not a failure


@_command("Describe a rule, or list them all.", "explain", "explain missing-namespace")
@click.argument("rule", required=False)
def explain(rule: str | None) -> int:
    """Say what RULE checks, why, and how to repair it. With no RULE, list them all."""
    from bot.core.message import listing, msg
    from bot.core.rules.registry import DOCS
    from bot.core.settings.read import perhaps_meant
    from bot.report.wording import rule_list

    if rule is not None and rule not in DOCS:
        alike = sorted(name for name in DOCS if rule.lower() in name)
        near = msg("; see {}", listing(alike, 20)) if alike else perhaps_meant(rule, list(DOCS))
        raise PrefluxError(f"there is no rule {rule}{near if near.parts else '; `preflux explain` lists them'}")
    show(f"{rule}\n\n{DOCS[rule]}" if rule else rule_list(DOCS, shutil.get_terminal_size((120, 24)).columns))
    return 0


@_command("Say what preflux finds here, and what it cannot see.", "doctor --offline")
@with_checkout
def doctor(checkout: Checkout) -> int:
    """Say what preflux finds at PATH and on this machine, and what would help it.

    Where the App's credentials are set or stored, it also asks GitHub about the App. It exits with 1 if something
    needs mending.
    """
    from bot.core.commands.doctor.local import check_programs, check_repository
    from bot.core.source.directory import is_checkout
    from bot.report.text.doctor import doctor_text
    from bot.server.doctor import check_server

    programs, server = check_programs(), check_server(os.environ)
    is_expected = checkout.is_named or not server  # a server's working directory is seldom a Flux repository
    sections = [programs]
    if not programs.faults and (is_expected or is_checkout(checkout.root)):
        with checkout.open() as (tree, context):
            about_repository = check_repository(tree, context)
        has_clusters = len(about_repository) > 1
        sections += about_repository if is_expected or has_clusters else []
    sections += [server] if server else []
    show(doctor_text(sections))
    return int(any(section.faults for section in sections))


@_command("Run the GitHub App.", "serve")
def serve() -> int:
    """Run the GitHub App. With no credentials yet, serve the page that registers it.

    \b
    Its main settings, from the environment:
      HOST, PORT               Where it listens, by default 127.0.0.1 and 8000.
      PREFLUX_DATA_DIR         Where it keeps the credentials and the queue.
      GITHUB_APP_ID            With the key, an App that is registered already.
      GITHUB_PRIVATE_KEY_PATH  Its key's file. GITHUB_PRIVATE_KEY takes the text.
      GITHUB_WEBHOOK_SECRET    With none, GitHub is polled.
      GITHUB_API_URL           For GitHub Enterprise Server.
      PREFLUX_WORKERS          How many analyses run at once.
      REDIS_URL                A queue that several machines share.

    `preflux doctor` checks them.
    """
    from bot.server import startup

    startup.serve()
    return 0


@_command("Do a server's jobs on another machine.", "worker")
def worker() -> int:
    """Do the jobs of a server on another machine. It needs REDIS_URL and the App's credentials."""
    from bot.server.startup import work

    work()
    return 0


def main() -> None:
    try:
        sys.exit(preflux(prog_name="preflux", standalone_mode=False))
    except click.ClickException as error:
        error.show()
    except click.Abort:
        _die_of(signal.SIGINT)  # only then does a shell stop its script or loop
    except Exception as error:  # Python's own status for a crash is 1 too
        show(f"preflux: {reason_for(error)}", err=True)
    sys.exit(NO_VERDICT)
