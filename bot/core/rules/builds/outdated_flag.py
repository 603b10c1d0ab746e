"""A script or workflow passes kustomize a flag in the spelling of version 3.

`--load_restrictor none` is now `--load-restrictor LoadRestrictionsNone`. Flux does not run these files, so this is a
warning; but the script stops working when its kustomize is upgraded to match the controller's.

Bad:

    # scripts/check.sh
    kustomize build --load_restrictor none apps  # <- warning, fixable

Good:

    # scripts/check.sh
    kustomize build --load-restrictor LoadRestrictionsNone apps
"""

from __future__ import annotations

import re
from collections.abc import Iterator

from bot.core.fixes.fix import fix_of
from bot.core.flux.fleet import Fleet
from bot.core.message import msg
from bot.core.rules.finding import Consequence, Finding
from bot.core.rules.rule import Rule
from bot.core.source.edits import Edit
from bot.core.source.text import Span
from bot.core.source.tree import File

_SCRIPT = re.compile(
    r"\.(sh|bash|zsh|ps1|mk|just)$"
    r"|/(gnumakefile|makefile|\.?justfile|jenkinsfile|tiltfile|dockerfile[^/]*)$"
    r"|/(\.github|\.circleci|\.?taskfiles|\.gitlab|\.forgejo|\.gitea|\.buildkite)/.*\.ya?ml$"
    r"|/(taskfile|\.gitlab-ci|\.travis|\.drone|azure-pipelines|\.pre-commit-config|action|cloudbuild)[^/]*\.ya?ml$"
    r"|/(scripts?|hack|bin|\.?ci)/[^./]+$"
)
_FLAG = re.compile(
    r"""--load[-_]restrictor(?:(?P<gap>[= ]+["']?)(?P<value>none|rootOnly)\b)?"""
    r"|--enable_(?:alpha_plugins|managedby_label)\b"
)
_VALUES = {"none": "LoadRestrictionsNone", "rootOnly": "LoadRestrictionsRootOnly"}


def check(fleet: Fleet) -> Iterator[Finding]:
    for file in fleet.tree.files.values():
        if _SCRIPT.search(f"/{file.path.lower()}"):
            yield from _in_script(file)


def _in_script(file: File) -> Iterator[Finding]:
    text = file.text
    for found in _FLAG.finditer(text.chars):
        value = found["value"]
        new = f"--load-restrictor{found['gap']}{_VALUES[value]}" if value else found[0].replace("_", "-")
        if new != found[0] and not text.content_of(text.line_of(found.start())).lstrip().startswith("#"):
            yield Finding(
                Consequence.MISTAKE,
                msg("kustomize 4 and later do not know {}", found[0]),
                Span(file.path, *found.span()),
                field=found[0],
                outcome=msg("this command will fail with a current kustomize"),
                help=msg("write {}", new),
                fixes=fix_of(msg("write {}", new), Edit(file.path, *found.span(), new)),
            )


RULE = Rule(
    "outdated-flag",
    msg("The script fails with the kustomize that Flux uses, so it tests with an older one."),
    repository=check,
)
