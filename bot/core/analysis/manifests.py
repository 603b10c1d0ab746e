"""Every rendered object of a tree, as one YAML stream."""

from __future__ import annotations

from dataclasses import dataclass

from bot.core.analysis.context import OFFLINE, Context
from bot.core.analysis.judge import Examiner
from bot.core.analysis.present import Presenter
from bot.core.analysis.report import Diagnostic, Unchecked
from bot.core.analysis.verdict import causes
from bot.core.source.round_trip import dump
from bot.core.source.tree import Tree


@dataclass(frozen=True)
class Manifest:
    cluster: str
    kustomization: str
    yaml: str
    """With the values of Secrets masked."""


@dataclass(frozen=True)
class Rendering:
    manifests: tuple[Manifest, ...]
    failures: tuple[Diagnostic, ...]
    """Why objects are missing from it, or differ from Flux's."""
    unchecked: tuple[Unchecked, ...]


def render(tree: Tree, context: Context = OFFLINE) -> Rendering:
    verdict = Examiner(context).examine(tree)
    fleet, presenter = verdict.fleet, Presenter(verdict.fleet)
    secrets = presenter.secrets
    failures = causes(each for each in verdict.findings if each.stops_build and each.finding.severity == "error")
    return Rendering(
        tuple(Manifest(each.owner.cluster, each.owner.id, dump(secrets.data(each))) for each in fleet.objects()),
        tuple(map(presenter.diagnostic, failures)),
        tuple(Unchecked(gap.path, secrets.prose(gap.reason)) for gap in fleet.all_gaps()),
    )
