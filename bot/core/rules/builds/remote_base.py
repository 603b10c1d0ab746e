"""A kustomization loads a base or a file from a URL.

That builds on a laptop, but the controller fetches it anew on every run, with no credentials, and may have no network.
It is a warning. It is an error where kustomize-controller runs with `--no-remote-bases`, and for the forms that
kustomize no longer loads: archives, `s3::`, `hg::`, `git://` and the like. A Git ref that the host does not have is an
error too. If the host does not find a file, or preflux needed credentials to fetch the entry, the warning says so.

For a Git base the finding shows the GitRepository and Flux Kustomization that replace it, with its namespace and
images carried over. That moves objects between owners, so a person must do it.

Bad:

    # apps/kustomization.yaml
    resources:
      - https://github.com/example/operator//config?ref=v1.2.0  # <- warning

Good:

    # apps/kustomization.yaml
    resources: [operator.yaml]

    # apps/operator.yaml
    apiVersion: source.toolkit.fluxcd.io/v1
    kind: GitRepository
    metadata: {name: operator, namespace: flux-system}
    spec: {interval: 1h, url: https://github.com/example/operator, ref: {tag: v1.2.0}}
    ---
    apiVersion: kustomize.toolkit.fluxcd.io/v1
    kind: Kustomization
    metadata: {name: operator, namespace: flux-system}
    spec: {interval: 10m, path: ./config, prune: true, sourceRef: {kind: GitRepository, name: operator}}
"""

from __future__ import annotations

import re
from collections.abc import Iterator

from msgspec.structs import replace

from bot.core.flux.artifact.source_spec import without_credentials
from bot.core.flux.build.layout import PLUGIN_FIELDS, RESOURCE_FIELDS, Blocker, Fetch, Layout, Obstacle, Step
from bot.core.flux.build.remote_entry import Form, RemoteEntry, parse_remote
from bot.core.flux.fleet import Cluster, Fleet
from bot.core.flux.objects import FLUX_KUSTOMIZE, FLUX_SOURCES, Kustomization
from bot.core.flux.variables.unknown import unmarked
from bot.core.message import Message, msg
from bot.core.rules.finding import Consequence, Finding, span_of
from bot.core.rules.rule import Rule
from bot.core.rules.shared.identity import steps_above
from bot.core.source.round_trip import dump
from bot.core.source.values import Data

_VERSION = re.compile(r"(\w+[-/])*v?\d+\.\d+.*|v\d+")


def check(cluster: Cluster, fleet: Fleet) -> Iterator[Finding]:
    for owner in cluster.kustomizations:
        for step in owner.built.layout.steps if owner.built else ():
            for fetch in step.fetches:
                yield from _check_entry(fetch, step, owner, cluster, fleet)
            if step.obstacle and step.obstacle.blocker is Blocker.REMOTE:
                yield from _check_entry(step.obstacle, step, owner, cluster, fleet)


def _check_entry(
    answer: Fetch | Obstacle, step: Step, owner: Kustomization, cluster: Cluster, fleet: Fleet
) -> Iterator[Finding]:
    if remote := parse_remote(answer.entry):
        entry = without_credentials(answer.entry)
        finding = Finding(
            Consequence.MISTAKE,
            msg("Flux downloads {} again on every run", entry),
            lambda: span_of(fleet.locate.step(owner, step, answer.field), owner),
            owner,
            field=without_credentials(remote.url),
            outcome=msg("whenever that host is down or out of reach, {}", _fails(owner)),
            help=msg("commit the manifests to this repository, or give them a Flux source of their own"),
        )
        finding = _by_form(finding, entry, remote, step, owner, cluster)
        if finding.fails:
            yield finding
        else:
            yield _with_answer(finding, entry, remote, answer) or replace(finding, is_advice=True)


def _fails(owner: Kustomization) -> Message:
    return msg("Flux will fail to build Kustomization {}", owner.id)


def _with_answer(finding: Finding, entry: str, remote: RemoteEntry, answer: Fetch | Obstacle) -> Finding | None:
    """The host's answer goes into the finding's identity, so that a new failure of an old entry is reported."""
    # preflux fetches an SSH URL over HTTPS, maybe with no key, but the controller would need one.
    # Credentials that are written in the entry itself do reach the controller.
    needs_login = isinstance(answer, Fetch) and (answer.needed_credentials or remote.url.startswith("ssh:"))
    assert finding.owner
    outcome = _fails(finding.owner)
    if needs_login and entry == answer.entry:
        message = msg("{} needs credentials, and Flux has none for a remote entry", entry)
        return replace(finding, message=message, field=f"{finding.field} credentials", outcome=outcome)
    if isinstance(answer, Obstacle) and answer.is_absent and answer.reason:
        doubt = None if remote.form is Form.GIT else msg("the host may show the cluster a file that it hides here")
        message = msg("{} cannot be fetched: {}", entry, answer.reason)
        failing = replace(finding.doubted(doubt), consequence=Consequence.FAILURE, message=message, outcome=outcome)
        return replace(failing, field=f"{entry} absent", help=msg("correct the address"), example="")
    return None


def _by_form(
    finding: Finding, entry: str, remote: RemoteEntry, step: Step, owner: Kustomization, cluster: Cluster
) -> Finding:
    takes_bases = step.field in (*RESOURCE_FIELDS, *PLUGIN_FIELDS, "components")
    failing = replace(finding, consequence=Consequence.FAILURE, outcome=_fails(owner))
    if step.spec_field:
        said = f"component path '{entry}' must be local and relative"
        return replace(failing, message=msg("a Flux Kustomization's components must be local"), flux_says=said)
    if remote.form is Form.RETIRED or not (takes_bases or remote.url.lower().startswith("http")):
        said = f"accumulating resources from '{entry}': no such file or directory"
        return replace(failing, message=msg("kustomize takes {} for a local path", entry), flux_says=said)
    if remote.form is Form.ARCHIVE and takes_bases:
        said = f"accumulating resources from '{entry}': MalformedYAMLError"
        return replace(failing, message=msg("kustomize does not unpack archives such as {}", entry), flux_says=said)
    if remote.form is not Form.GIT or not takes_bases:
        return finding
    if step.field in RESOURCE_FIELDS and owner.built:
        advice = msg("remove the entry, and let Flux fetch and deploy that repository itself")
        finding = replace(finding, help=advice, example=unmarked(_replacement(remote, step, owner, owner.built.layout)))
    if not cluster.installation.is_on("kustomize-controller", "no-remote-bases"):
        return finding
    return replace(
        finding,
        consequence=Consequence.FAILURE,
        outcome=failing.outcome,
        message=msg("{} is a remote base, and this cluster forbids those", entry),
        notes=(msg("kustomize-controller runs with {}", "--no-remote-bases"),),
        flux_says="accumulating resources: fs-security-constraint: the clone is not in or below the artifact's root",
    )


def _replacement(remote: RemoteEntry, step: Step, owner: Kustomization, layout: Layout) -> str:
    repository = remote.url.rstrip("/").rpartition("/")[2].removesuffix(".git")
    name = re.sub("[^a-z0-9]+", "-", repository.lower()).strip("-") or "upstream"
    metadata = {"name": name, "namespace": owner.namespace or "flux-system"}
    source: Data = {"interval": "1h", "url": without_credentials(remote.url), "ref": _ref(remote.ref)}
    if remote.url.startswith("ssh:"):
        source["secretRef"] = {"name": name}
    spec: Data = {"interval": "10m", "path": f"./{remote.path}", "prune": True}
    spec["sourceRef"] = {"kind": "GitRepository", "name": name}
    for each in steps_above(step.directory, layout):
        if each.field == "namespace":
            spec["targetNamespace"] = each.value
        elif each.field == "images" and each.is_item:
            spec.setdefault("images", []).append(each.value)
    return "---\n".join(
        dump({"apiVersion": f"{group}/v1", "kind": kind, "metadata": metadata, "spec": body})
        for group, kind, body in ((FLUX_SOURCES, "GitRepository", source), (FLUX_KUSTOMIZE, "Kustomization", spec))
    )


def _ref(ref: str) -> Data:
    if re.fullmatch("[0-9a-f]{40}", ref):
        return {"commit": ref}
    if ref.startswith("refs/"):
        return {"name": ref}
    return {"tag": ref} if _VERSION.fullmatch(ref) else {"branch": ref or "main"}


RULE = Rule(
    "remote-base",
    msg("Flux downloads it on every run, with no cache and no credentials, from a cluster that may have no network."),
    cluster=check,
    beyond_example=("error",),
)
