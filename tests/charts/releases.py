"""A repository with one HelmRelease, whose chart is in the repository or on a host."""

from textwrap import dedent, indent

from bot.core.analysis.analyser import Analyser
from bot.core.analysis.context import Context
from tests.hosts import chart_files
from tests.repos import cluster, manifest, tree

OURS = "{kind: GitRepository, name: flux-system, namespace: flux-system}"
TEMPLATE = "charts/web/templates/config.yaml"


def release(spec="", chart="charts/web", source=OURS, version='"*"', name="web", chart_spec=""):
    """The chart is on line 10 and the version on line 11. `spec` starts on line 13."""
    body = f"spec:\n  interval: 10m\n  chart:\n    spec:\n      chart: {chart}\n      version: {version}\n"
    body += f"      sourceRef: {source}\n" + indent(_lines(chart_spec), " " * 6) + indent(_lines(spec), "  ")
    return manifest("HelmRelease", name, body=body, api_version="helm.toolkit.fluxcd.io/v2")


def local(spec="", chart=None, flux=None, version="1.0.0", chart_spec=""):
    files = {f"charts/web/{name}": text for name, text in chart_files("web", version, chart).items()}
    return cluster(flux=flux) | files | {"apps/web.yaml": release(spec, chart_spec=chart_spec)}


def published(url, version, spec="", chart="web", login=""):
    kind = "  type: oci\n  insecure: true\n" if url.startswith("oci:") else ""
    body = f"spec:\n  interval: 1h\n  url: {url}\n{kind}{login}"
    return cluster() | {
        "apps/source.yaml": manifest("HelmRepository", "charts", body=body, api_version="source.toolkit.fluxcd.io/v1"),
        "apps/web.yaml": release(spec, chart, "{kind: HelmRepository, name: charts}", version),
    }


def config(*lines):
    """A chart whose ConfigMap has these lines under `data`, from line 6 on."""
    head = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {{ .Release.Name }}\ndata:\n"
    return {"templates/config.yaml": head + "".join(f"  {line}\n" for line in lines)}


def holder(kind, name, text, key="values.yaml"):
    """The text starts on line 8."""
    section = "stringData" if kind == "Secret" else "data"
    value = f"|\n{indent(text, '    ')}" if "\n" in text else f'"{text}"\n'
    return manifest(kind, name, body=f"{section}:\n  {key}: {value}")


def release_in(files, **options):
    (found,) = Analyser(Context(**options)).analyse_tree(tree(files)).fleet.releases.values()
    return found


def data_of(files, **options):
    found = release_in(files, **options)
    assert found.objects, found.faults or str(found.unseen_because)
    return found.objects[0].data["data"]


def gaps(report):
    return [str(each.reason) for each in report.unchecked]


def _lines(text):
    return dedent(text).strip("\n") + "\n" if text else ""
