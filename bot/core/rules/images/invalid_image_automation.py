"""Flux cannot commit new image tags: an ImageUpdateAutomation has a wrong path, no branch, or a broken template.

It takes the branch to push from `git.push`, or else from the `branch` that it checks out; `ref.name`, which a
FluxInstance writes, does not count. A broken commit template is a warning, since it fails only at the next new tag.
preflux finds unclosed actions and blocks, undefined variables, and fields that the template's data lacks, such as
`.Updated`, which Flux 2.7 removed. The facts come from the source of image-automation-controller.

Bad:

    # apps/automation.yaml
    apiVersion: image.toolkit.fluxcd.io/v1
    kind: ImageUpdateAutomation
    metadata: {name: images, namespace: flux-system}
    spec:
      interval: 30m
      sourceRef: {kind: GitRepository, name: flux-system}
      git: {commit: {author: {email: flux@example.com}}}
      update: {strategy: Setters, path: ./app}  # <- error, fixable

Good:

    @@ apps/automation.yaml
    -  update: {strategy: Setters, path: ./app}
    +  update: {strategy: Setters, path: ./apps}
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from msgspec.structs import replace

from bot.core.fixes.fix import Fix, fix_of
from bot.core.fixes.shared_edits import append_entries, field_fix, rewrite
from bot.core.flux.artifact.source_spec import followed_ref
from bot.core.flux.fleet import Cluster, Fleet
from bot.core.flux.misspelt import misread_field
from bot.core.flux.objects import LINE, Object
from bot.core.message import Message, msg
from bot.core.model.inventory import is_applied_here
from bot.core.rules.finding import Consequence, Finding, at_field
from bot.core.rules.images.automation import UPDATE_PATH, automations_of, source_of, source_spec, updated_directory
from bot.core.rules.images.commit_template import fault_in
from bot.core.rules.rule import Rule
from bot.core.rules.shared.installed import doubt_about_flux
from bot.core.source.tree import ROOT, is_within
from bot.core.source.values import Field, holds_unknown, text_at, value_at
from bot.core.suggest import nearest_path

_TEMPLATE: Field = ("spec", "git", "commit", "messageTemplate")


def check(cluster: Cluster, fleet: Fleet) -> Iterator[Finding]:
    for automation in filter(is_applied_here, automations_of(cluster)):
        source, git = source_spec(source_of(automation), cluster), value_at(automation.data, "spec", "git")
        checkout = value_at(git, "checkout") or source
        found = [_broken_template(automation, cluster, fleet)]
        if git and checkout is not None and not holds_unknown([value_at(checkout, "ref"), value_at(git, "push")]):
            found += [fault(automation, checkout, cluster, fleet) for fault in (_absent_path, _no_branch)]
        if any(found) and not misread_field(automation):
            yield from filter(None, found)


def _finding(automation: Object, field: Field, message: Message, flux_says: str, fleet: Fleet) -> Finding:
    place, outcome = at_field(automation, field, fleet), msg("{} will update no image", automation.title)
    owner, subject, name = automation.owner, automation.id, ".".join(map(str, field[:4]))
    return Finding(Consequence.NOT_READY, message, place, owner, subject, name, outcome=outcome, flux_says=flux_says)


def _absent_path(automation: Object, checkout: Any, cluster: Cluster, fleet: Fleet) -> Finding | None:
    tree, path = fleet.tree, updated_directory(automation, cluster)
    if path is None or tree.is_directory(path) or path in tree.files:
        return None
    branch = followed_ref(source_spec(cluster.root.source, cluster))
    if followed_ref(checkout) != branch or any(is_within(path, each) for each in (*tree.links, *tree.unseen)):
        return None
    written = text_at(automation.data, *UPDATE_PATH)

    def fixes() -> tuple[Fix, ...]:
        meant = nearest_path(written, ROOT, sorted(tree.directories))
        return field_fix(automation, UPDATE_PATH, meant, fleet) if meant else ()

    message = msg("{} updates {}, which does not exist", automation.title, written)
    finding = _finding(automation, UPDATE_PATH, message, "failed to apply policies: no such file or directory", fleet)
    pushed = text_at(automation.data, "spec", "git", "push", "branch")
    is_elsewhere = pushed and ("branch", pushed) != branch
    finding = replace(finding, help=msg("set {} to a directory of this repository", "update.path"), fixes=fixes)
    return finding.doubted(msg("the branch {} may have it", pushed) if is_elsewhere else None)


def _no_branch(automation: Object, checkout: Any, cluster: Cluster, fleet: Fleet) -> Finding | None:
    if value_at(automation.data, "spec", "git", "push", "branch") or value_at(checkout, "ref", "branch"):
        return None
    said = "push spec not provided, and cannot be inferred from .spec.git.checkout.ref or GitRepository .spec.ref"
    message = msg("{} has no branch to push to", automation.title)
    finding = _finding(automation, ("spec", "git"), message, said, fleet)
    form, branch = followed_ref(checkout) or ("", "")

    def fixes() -> tuple[Fix, ...]:
        git = fleet.locate.written(automation, ("spec", "git"))
        edit = append_entries(git, {"push": {"branch": branch}}) if git and not git.child("push") else None
        return fix_of(msg("push to {}", branch), edit, changes=[automation])

    remedy = msg("set {}, since what it checks out has no {}", "git.push.branch", "ref.branch")
    is_from_operator = cluster.installation.instance and checkout is cluster.root.source_spec
    finding = finding.doubted(doubt_about_flux(cluster) if is_from_operator else None)
    return replace(finding, help=remedy, fixes=fixes if form == "branch" else ())


def _broken_template(automation: Object, cluster: Cluster, fleet: Fleet) -> Finding | None:
    template, flux = text_at(automation.data, *_TEMPLATE), cluster.installation.releases.flux
    fault = fault_in(template, has_old_fields=flux.oldest < (2, 7))
    if fault is None:
        return None
    field = (*_TEMPLATE, LINE, template.count("\n", 0, fault.offset) + 1) if "\n" in template else _TEMPLATE
    message = msg("the commit template of {} {}", automation.title, fault.problem)

    def fixes() -> tuple[Fix, ...]:
        edit = rewrite(fleet.locate.field(automation, _TEMPLATE), fault.written, fault.meant)
        return fix_of(msg("use the fields that Flux offers"), edit, changes=[automation])

    return replace(
        _finding(automation, field, message, fault.flux_says, fleet),
        consequence=Consequence.MISTAKE,
        outcome=msg("{} will fail to commit the next new tag", automation.title),
        help=msg("correct {}, or remove it to get the default message", "messageTemplate"),
        fixes=fixes if fault.meant else (),
    )


RULE = Rule(
    "invalid-image-automation",
    msg("An automation that cannot commit stops updates, and nothing else fails."),
    cluster=check,
)
