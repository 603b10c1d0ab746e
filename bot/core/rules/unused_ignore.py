"""A `# preflux: ignore[...]` comment no longer hides any finding, in a file that the change edits.

A comment for a rule of changes, such as `deleted-data`, excuses only the change that writes it, and is unused from then
on. Any other is unused once its fault is gone. preflux says nothing where a part that it did not see may need it.

Before:

    # apps/account.yaml
    apiVersion: v1
    kind: ServiceAccount
    metadata:
      name: job  # preflux: ignore[missing-namespace] a webhook adds it

Bad:

    # apps/account.yaml
    apiVersion: v1
    kind: ServiceAccount
    metadata:
      name: job  # preflux: ignore[missing-namespace] a webhook adds it  # <- warning, fixable
      namespace: default

Good:

    @@ apps/account.yaml
    -  name: job  # preflux: ignore[missing-namespace] a webhook adds it
    +  name: job
"""

from __future__ import annotations

from collections.abc import Iterator, Set

from bot.core.fixes.fix import fix_of
from bot.core.flux.fleet import Cluster, Fleet
from bot.core.message import listing, msg
from bot.core.rules.finding import Consequence, Finding
from bot.core.rules.rule import Rule
from bot.core.settings.ignore_comments import IgnoreComment, comments_in, written_since
from bot.core.settings.model import HOUSE_RULE
from bot.core.settings.read import settings_of
from bot.core.source.edits import Edit
from bot.core.source.tree import YAML_SUFFIXES, File
from bot.core.source.values import Unknown, leaves

_OF_ONE_OBJECT = {"failure", "manifest", "invalid"}
_INPUT_KINDS = ("ConfigMap", "Secret", "ResourceSet", "ResourceSetInputProvider")


def check(head: Fleet, base: Fleet, used: Set[tuple[IgnoreComment, str]]) -> Iterator[Finding]:
    from bot.core.rules.registry import OF_CHANGES  # the registry imports this module

    touched = [head.tree.files[path] for path in head.tree.changed_since(base.tree, YAML_SUFFIXES)]
    comments = [(file, each) for file in touched if file.path in head.files_read for each in comments_in(file)]
    new = written_since(head.tree, base.tree) if comments else set()
    for file, comment in comments:
        unused = [name for name in comment.rules if (comment, name) not in used and _is_known(name, head)]
        expired = [name for name in unused if name in OF_CHANGES and (comment, name) not in new]
        if dead := [name for name in unused if name in expired or _could_be_seen(name, file, head, base)]:
            yield Finding(
                Consequence.MISTAKE,
                msg("this comment ignores {}, which reports nothing here", listing(dead)),
                comment.span,
                field=" ".join(dead),
                notes=(msg("it excused only the change that wrote it"),) if dead == expired else (),
                outcome=msg("it will hide the next real fault at this line"),
                help=msg("remove it"),
                fixes=fix_of(msg("remove it"), _removal(comment, dead, file)),
            )


def _is_known(name: str, head: Fleet) -> bool:
    """A house rule may be the organisation's, which this run need not have. A new one is not in force yet."""
    from bot.core.rules.registry import DOCS

    rule, _, policy = name.partition("/")
    if rule != HOUSE_RULE:
        return name in DOCS
    return policy in head.settings.house.names and head.settings.house == settings_of(head.tree).house


def _could_be_seen(name: str, file: File, head: Fleet, base: Fleet) -> bool:
    """Whether the rule saw all that could give it a finding in the file."""
    from bot.core.rules.registry import OF_CHANGES, RULES

    asks_registry = any(rule.image for rule in RULES if rule.name == name)  # whose answer may differ tomorrow
    if asks_registry or any(gap.hides for gap in head.all_gaps()):
        return False
    fleets = (head, base) if name in OF_CHANGES else (head,)
    readers = [cluster for fleet in fleets for cluster in fleet.clusters_reading(file.path)]
    is_local = all(rule.hooks <= _OF_ONE_OBJECT for rule in RULES if rule.name == name.partition("/")[0])
    return bool(readers) and all(_was_seen(file, cluster, is_local=is_local) for cluster in readers)


def _was_seen(file: File, cluster: Cluster, *, is_local: bool) -> bool:
    if cluster.failures or (not is_local and (cluster.gaps or cluster.summary.unrendered)):
        return False
    owners = {each for each in cluster.kustomizations if each.built and file.path in each.built.layout.files}
    built = [each for each in cluster.objects if each.owner in owners]
    own = [each for each in built if each.printed.origin == file.path]
    # A finding about another object can stand in a patch, a kustomization, a Flux Kustomization or a variable.
    reaches_others = not own or any(each.is_flux_kustomization or each.kind in _INPUT_KINDS for each in own)
    if any(each.built and each.built.unseen for each in owners) or (reaches_others and cluster.gaps):
        return False
    return all(
        each.is_applied
        and not each.in_doubt
        and cluster.catalog.schema(each.api_version, each.kind) is not None
        and not any(isinstance(value, Unknown) for _, value in leaves(each.data))
        for each in (cluster.objects if reaches_others else own)
    )


def _removal(comment: IgnoreComment, dead: list[str], file: File) -> Edit:
    text, span = file.text, comment.span
    if alive := [name for name in comment.rules if name not in dead]:
        start = text.chars.index("[", span.start) + 1
        return Edit(file.path, start, text.chars.index("]", start), ", ".join(alive))
    line = text.line_of(span.start)
    if kept := text.chars[text.start_of(line) : span.start].rstrip():
        return Edit(file.path, text.start_of(line) + len(kept), span.end, "")
    return Edit(file.path, text.start_of(line), text.start_of(line + 1), "")


RULE = Rule("unused-ignore", msg("A comment that outlives its fault would excuse the next one there."), comments=check)
