"""When preflux itself fails, on either side, there is no verdict, and nothing of the failure is kept."""

import signal
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import psutil
import pytest

from bot.core.errors import PrefluxError
from bot.core.tools import process, runner
from bot.report.markdown.summary import title
from bot.report.text.summary import as_text
from tests.charts.releases import config, local
from tests.processes import wait_for
from tests.repos import check, cluster, deployment, manifest, places

BASE = cluster() | {"apps/web.yaml": deployment() + "# old\n"}
HEAD = cluster() | {"apps/web.yaml": deployment().replace("app: web", "app: site")}
SLOW = "{{ range until %d }}{{ range until 10000 }}{{ end }}{{ end }}"
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="only Linux can enforce this")


@pytest.mark.parametrize(("limit", "value"), [("SECONDS_PER_BUILD", 1e-9), ("_ENVIRONMENT", {"A": "x" * (1 << 22)})])
def test_a_program_that_fails_on_the_base_alone_gives_no_verdict_and_is_not_cached(monkeypatch, tmp_path, limit, value):
    def failing_on_the_base(build):
        with monkeypatch.context() as patch:
            if any(b"# old" in file.blob.data for file in build.inputs.files.values()):
                patch.setattr(process, limit, value)
                patch.setattr(process, "_BUSY_SHARE", float("inf"))
            return process.carry_out(build)

    with monkeypatch.context() as outer:
        outer.setattr(runner, "carry_out", failing_on_the_base)
        with pytest.raises(PrefluxError, match="kustomize"):
            check(HEAD, BASE, cache=tmp_path)
    assert [each.rule for each in check(HEAD, BASE, cache=tmp_path).errors] == ["immutable-field"]


@pytest.mark.parametrize(
    ("limits", "template"),
    [
        pytest.param({"BYTES_PER_BUILD": 1 << 31}, 'a: {{ repeat 3000000000 "x" }}', marks=linux_only),
        ({"SECONDS_PER_BUILD": 3, "_BUSY_SHARE": 0.01}, SLOW % 1000000),
    ],
    ids=["memory", "time"],
)
def test_a_chart_that_exhausts_a_limit_gives_no_verdict_but_can_be_repaired(monkeypatch, limits, template):
    for name, value in limits.items():
        monkeypatch.setattr(process, name, value)
    hopeless = local(chart=config(template))
    with pytest.raises(PrefluxError, match="the limit of"):
        check(hopeless | {"README.md": ""}, hopeless)
    assert title(check(local(), hopeless)) == "Not compared with the base"


@linux_only
@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGABRT, signal.SIGSEGV])
def test_a_helm_that_is_killed_on_the_base_gives_no_verdict(number):
    def busy_helm():
        with suppress(psutil.Error):
            children = psutil.Process().children()
            return [each for each in children if "template" in each.cmdline() and each.cpu_times().user > 0.3]

    with ThreadPoolExecutor() as pool:
        report = pool.submit(check, local(), local(chart=config(SLOW % 1000000)))
        wait_for(busy_helm)[0].send_signal(number)
        with pytest.raises(PrefluxError, match=r"helm (was stopped|crashed)"):
            report.result()


def test_a_base_that_always_passes_a_limit_can_be_repaired_and_the_title_says_so():
    settings = {".preflux.yaml": "rules: {missing-namespace: warning}\n", "attic/old.yaml": deployment()}
    base = cluster() | settings | {"apps/deep.yaml": manifest("ConfigMap", "a", body=f"data: {'[' * 200}{']' * 200}\n")}
    report = check(cluster() | settings | {"apps/a.yaml": manifest("ServiceAccount", "job", None)}, base)

    assert places(report.findings) == ["warning missing-namespace apps/a.yaml:4"]
    assert title(report) == "1 warning · Not compared with the base"
    assert "Not compared with the base, 1 warning" in as_text(report).splitlines()[-1]
    assert report.is_unexamined
    with pytest.raises(PrefluxError):
        check(base | {"README.md": ""}, base)


def test_the_repair_of_a_base_past_a_limit_is_blocked_only_by_what_it_brings(tmp_path):
    unplaced, listing = manifest("ServiceAccount", "job", None), "staging/kustomization.yaml"
    files = cluster() | cluster("dev", "./dev") | cluster("staging", "./staging")
    files |= {"apps/a.yaml": unplaced, "dev/a.yaml": unplaced}
    files |= {listing: "resources:\n- a.yaml\n", "staging/a.yaml": deployment()}
    base = files | {"apps/deep.yaml": manifest("ConfigMap", "a", body=f"data: {'[' * 200}{']' * 200}\n")}

    report = check(files, base)
    assert (report.findings, len(report.existing)) == ((), 2)
    assert places(check(files | {"staging/a.yaml": None}, base).errors) == [f"error missing-file {listing}:2"]
    check(files, files, cache=tmp_path)
    assert as_text(check(files, base, cache=tmp_path)) == as_text(report)
