"""The two parts of the benchmark, and their targets."""

from __future__ import annotations

import itertools
import subprocess
from collections.abc import Collection, Iterator, Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import click

from benchmarks.speed.cli import Cli
from benchmarks.speed.fleet import Files, base_change, fleet, overlay_change
from benchmarks.speed.measure import Row, repeated
from benchmarks.speed.peers import Peers, floor
from benchmarks.speed.programs import installed_peers
from benchmarks.speed.subject import Subject
from benchmarks.speed.table import Section, Target, ratio
from benchmarks.speed.webhook import Reviews

_COLD = "preflux, empty cache"
_WARM = "preflux, one file changed"
_WARM_WITH_BASE = "preflux, one file changed, `--base`"
_SHARED = "preflux, a shared base changed, `--base`"
_WEBHOOK = "Webhook to finished check"
_FLUX_LOCAL = "`flux-local build ks -A`"

TARGET_SCALE = 10


@dataclass(frozen=True)
class Plan:
    parts: Collection[str]
    repeats: int
    seed: int


def checkout_section(title: str, files: Mapping[str, bytes], plan: Plan, directory: Path) -> Section:
    click.echo(title, err=True)
    subject = Subject.of(files)
    changes = subject.edits(files, plan.seed)
    rows: list[Row] = []
    if "cli" in plan.parts:
        cli = Cli(files, directory, len(subject.entries), len(subject.builds), may_fail=True)
        rows += _cli_rows(cli, changes, plan)
    if "webhook" in plan.parts:
        with ExitStack() as stack:
            rows.append(repeated(_WEBHOOK, Reviews(files, changes, directory, stack).review, plan.repeats))
    rows += _peer_rows(files, subject, plan, directory) if "peers" in plan.parts else []
    rows.append(_floor_row(len(subject.builds), plan, directory))
    named = {row.name: row for row in rows}
    peer = named.get(_FLUX_LOCAL)
    targets = [
        Target("Empty cache, times as fast as flux-local", ratio(peer, named.get(_COLD)), "≥", 5),
        Target("One file changed, times as fast", ratio(peer, named.get(_WARM)), "≥", 15),
        Target("Webhook to check, share of flux-local's time", ratio(named.get(_WEBHOOK), peer), "≤", 0.1),
        Target("API requests of a review", named[_WEBHOOK].requests if _WEBHOOK in named else None, "≤", 12),
    ]
    return Section(f"{title}: {_size(len(subject.entries), len(subject.builds))}", rows, peer, targets)


def fleet_sections(clusters: int, kustomizations: int, scale: int, plan: Plan, directory: Path) -> Iterator[Section]:
    controllers = subprocess.check_output([installed_peers() / "flux", "install", "--export"])
    small: dict[str, Row] = {}
    for times in sorted({1, scale}):
        count, home = clusters * times, directory / f"{times}x"
        click.echo(title := f"Seeded fleet, {times}x: {_size(count, count * kustomizations)}", err=True)
        files = fleet(count, kustomizations, plan.seed, controllers)
        cli = Cli(files, home, count, count * kustomizations, may_fail=False)
        rows = _fleet_rows(cli, files, plan)
        if times == 1 and "fleet-peers" in plan.parts:
            rows += _peer_rows(files, Subject.of(files), plan, home)
        rows.append(_floor_row(count * kustomizations, plan, home))
        named = {row.name: row for row in rows}
        small = small or named
        yield Section(title, rows, named.get(_FLUX_LOCAL), _growth(small, named) if times == TARGET_SCALE else [])


def _growth(small: Mapping[str, Row], large: Mapping[str, Row]) -> list[Target]:
    peak = large[_COLD].peak_bytes
    return [
        Target("Empty cache, times the time at 1x", ratio(large[_COLD], small[_COLD]), "≤", 11),
        Target("Empty cache, peak memory in GB", peak and peak / 1e9, "<", 1),
        Target("One file changed, times the time at 1x", ratio(large[_WARM], small[_WARM]), "≤", 3),
        Target("The same with `--base`", ratio(large[_WARM_WITH_BASE], small[_WARM_WITH_BASE]), "≤", 3),
    ]


def _cli_rows(cli: Cli, changes: Iterator[Files], plan: Plan) -> list[Row]:
    return [
        repeated(_COLD, cli.cold, plan.repeats),
        repeated(_WARM, lambda: cli.warm(next(changes), with_base=False), plan.repeats),
        repeated(_WARM_WITH_BASE, lambda: cli.warm(next(changes), with_base=True), plan.repeats),
    ]


def _fleet_rows(cli: Cli, files: Files, plan: Plan) -> list[Row]:
    seeds = itertools.count(plan.seed)
    return [
        *_cli_rows(cli, (overlay_change(files, seed) for seed in seeds), plan),
        repeated(_SHARED, lambda: cli.warm(base_change(files, next(seeds)), with_base=True), plan.repeats),
    ]


def _peer_rows(files: Mapping[str, bytes], subject: Subject, plan: Plan, directory: Path) -> list[Row]:
    peers = Peers(files, subject, directory)
    return [
        repeated(_FLUX_LOCAL, peers.flux_local, plan.repeats),
        repeated("A loop over `flux build kustomization --dry-run`", peers.flux_loop, plan.repeats),
    ]


def _floor_row(builds: int, plan: Plan, directory: Path) -> Row:
    return repeated(f"The floor: {builds} empty builds on all cores", lambda: floor(builds, directory), plan.repeats)


def _size(clusters: int, kustomizations: int) -> str:
    return f"{clusters} cluster{'s' * (clusters != 1)}, {kustomizations} Kustomizations"
