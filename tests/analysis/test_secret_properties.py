"""However a Secret is written and then broken, no format shows a value of it, and no fix copies one."""

from random import Random

import pytest

from bot.core.analysis.context import OFFLINE
from bot.core.analysis.redaction.lines import masked_lines
from bot.core.commands.build import render
from bot.core.commands.doctor.local import check_repository
from bot.core.commands.fix import fixed_files, repair
from bot.core.source.text import Text
from bot.report.json_format import as_json
from bot.report.markdown.summary import summary
from bot.report.sarif import Sarif
from bot.report.text.doctor import doctor_text
from bot.report.text.rendered_diff import changes_as_text
from bot.report.text.summary import as_text
from bot.report.workflow import as_commands
from tests.analysis.planted import TARGET, damaged, item, listing, resource_set, secret, shapes, shows, value, variables
from tests.cli.running import commit, preflux
from tests.repos import check, cluster, deployment, flux_kustomization, manifest, tree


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
        "doctor": doctor_text(check_repository(head, OFFLINE)),
        "fix": repr((repaired.patch, repaired.fixed, repaired.report.findings)),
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


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("shape", shapes("", ""))
def test_no_value_is_shown_or_written(shape, seed):
    assert leaks(*planted(shape, seed)) == {}


@pytest.mark.parametrize("shape", [each for each in shapes("", "") if not each.endswith("file")])
def test_no_slip_uncovers_a_value_in_the_lines_of_a_file(shape):
    """It needs no build, so it can try far more slips."""
    random = Random(shape)
    *_, text = shapes(value(random), value(random))[shape].values()
    for broken in {damaged(random, text) for _ in range(200)}:
        assert not shows("\n".join(masked_lines(Text(broken)))), broken


def written(body, kind="Secret", api_version="v1"):
    return {"apps/s.yaml": manifest(kind, "login", body=body, api_version=api_version)}


BY_NAME = "patches:\n- target: {name: login}\n  patch: |\n    - op: add\n      path: /data\n      value: {a: qja}\n"
REPLACEMENT = """
replacements:
- source: {kind: Secret, name: login, fieldPath: stringData.a, options: {delimiter: ':', index: 1}}
  targets: [{select: {kind: ConfigMap}, fieldPaths: [data.a]}]
"""
MADE = item(manifest("Secret", "login", body="stringData:\n  password: << inputs.a >>\n"), 4)
RARE = {
    "another kind": written("data:\n  a: qja\n", "Opaque"),
    "another group": written("data:\n  a: qja\n", "Secert", "core.k8s.io/v1"),
    "three slips": written("Data:\n  a: qja\n", "secrt", "V1"),
    "under spec": written("spec:\n  data:\n    a: qja\n"),
    "among the labels": written("  labels:\n    a: qja\n"),
    "a value that a colon would make a key": written("stringData:\n  a: x\n  qjaqjb\n  b: x\n"),
    "a name that runs on": listing("secretGenerator:\n  - name: more\n      - a=qja\n"),
    "a target with no kind": TARGET | {"clusters/prod/apps.yaml": flux_kustomization(spec=BY_NAME)},
    "a replacement": listing(REPLACEMENT)
    | {"apps/login.yaml": f"{secret('x', 'x')}  a: me:qja\n---\n" + manifest("ConfigMap", "a", body="data: {a: b}")},
    "a variable that goes into one": cluster(spec="postBuild:\n  substitute:\n    A: qja")
    | written("stringData:\n  password: ${A}\n"),
    "an input that goes into one": {"apps/s.yaml": resource_set(f"  inputs:\n    - a: qja\n  resources:\n{MADE}")},
    "a variable in a path": variables("qja", "x") | {"apps/a.yaml": flux_kustomization("child", "./${A}")},
}


@pytest.mark.parametrize("form", RARE)
def test_nor_in_a_rare_form(form):
    start = cluster() | {"apps/start.yaml": manifest("ConfigMap", "start")}
    assert leaks(start | RARE[form], start) == {}


def test_helm_does_not_quote_a_secret_in_a_template():
    files = shapes("*qjaqje", "qj1")["chart"]
    assert check(files).findings
    assert leaks(files, cluster()) == {}


def test_nor_in_a_replay(tmp_path):
    """Its rules of changes quote what the commit before had."""
    selected = deployment().replace("{app: web}", "\n        app: x-${A}")
    commit(tmp_path, variables("qja", "x") | {"apps/a.yaml": selected})
    commit(tmp_path, variables("qjb", "x") | written("data:\n  a: qjc\n", "secret"))
    outputs = [preflux("replay", tmp_path, "--format", each, PREFLUX_OFFLINE="1").stdout for each in ("text", "json")]
    assert all("immutable-field" in each and not shows(each) for each in outputs)
