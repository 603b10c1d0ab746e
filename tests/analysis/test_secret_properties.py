"""However a Secret is written and then broken, no format shows a value of it, and no fix copies one."""

from random import Random

import pytest

from bot.core.analysis.checkup.repository import check_repository
from bot.core.analysis.context import OFFLINE
from bot.core.analysis.manifests import render
from bot.core.analysis.repair import fixed_files, repair
from bot.report.checkup import checkup_text
from bot.report.diff_text import changes_as_text
from bot.report.json_format import as_json
from bot.report.markdown.summary import summary
from bot.report.sarif import Sarif
from bot.report.text import as_text
from bot.report.workflow import as_commands
from tests.analysis.planted import damaged, shapes, shows, value
from tests.repos import check, cluster, manifest, tree


def leaks(files, base):
    head, report = tree(files), check(files, base)
    repaired = repair(head, unsafe=True)
    rules = {each.rule: "" for each in (*report.findings, *report.existing)}
    outputs = {
        "report": repr(report),
        "text": as_text(report),
        "json": as_json(report),
        "markdown": summary(report),
        "github": "\n".join(as_commands(report)),
        "sarif": Sarif(head).log(report, rules, "1"),
        "diff": changes_as_text(report.changes),
        "build": repr(render(head)),
        "doctor": checkup_text(check_repository(head, OFFLINE)),
        "fix": repr((repaired.patch, repaired.fixed, repaired.remaining)),
    }
    written = [(path, repaired.tree.files[path].blob.data) for path in repaired.tree.changed_since(head)]
    written += fixed_files(head, tree(base)).items() if any(each.fix for each in report.findings) else ()
    outputs |= {path: data.decode() for path, data in written if not shows(files.get(path, ""))}
    return {name: text for name, text in outputs.items() if shows(text)}


def planted(shape, seed):
    """The head, and a base that either lacks the Secret or has it unbroken and with other values."""
    random = Random(f"{shape} {seed}")
    start = cluster() | {"apps/start.yaml": manifest("ConfigMap", "start")}
    files, earlier = (shapes(value(random), value(random))[shape] for _ in range(2))
    last = [*files][-1]
    broken = {last: damaged(random, files[last])} if seed else {}
    return start | files | broken, start | (earlier if seed % 2 else {})


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("shape", shapes("", ""))
def test_no_value_is_shown_or_written(shape, seed):
    assert leaks(*planted(shape, seed)) == {}
