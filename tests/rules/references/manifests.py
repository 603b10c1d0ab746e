"""Flux objects for the tests of references."""

from tests.repos import cluster, flux_kustomization, manifest

EMPTY = "resources: []\n"


def source(name="charts", namespace="default", kind="HelmRepository"):
    scheme = "oci" if kind == "OCIRepository" else "https"
    body = f"spec: {{interval: 1h, url: '{scheme}://example.com/{name}'}}\n"
    return manifest(kind, name, namespace, body, "source.toolkit.fluxcd.io/v1")


def release(name="web", namespace="default", spec="", source="{kind: HelmRepository, name: charts}", chart="web"):
    """The source is on line 11, and `spec` starts on line 12."""
    body = f"spec:\n  interval: 1h\n  chart:\n    spec:\n      chart: {chart}\n      sourceRef: {source}\n"
    body += "".join(f"  {line}\n" for line in spec.splitlines())
    return manifest("HelmRelease", name, namespace, body, "helm.toolkit.fluxcd.io/v2")


def listed(*entries):
    return "resources:\n" + "".join(f"  - {entry}\n" for entry in entries)


def apps(**files):
    """A cluster with each file in `apps`."""
    return cluster() | {f"apps/{name}.yaml": text for name, text in files.items()}


def kustomizations(**specs):
    """A cluster with one more Flux Kustomization for each name. Its `spec` starts on line 11."""
    files = apps(kustomization=EMPTY)
    for name, spec in specs.items():
        files[f"clusters/prod/{name}.yaml"] = flux_kustomization(name, f"./{name}", spec)
        files[f"{name}/kustomization.yaml"] = EMPTY
    return files


def external(spec=""):
    """A Flux Kustomization that applies another repository."""
    other = flux_kustomization("vendor", "./deploy", spec, "{kind: GitRepository, name: vendor}")
    return {"clusters/prod/vendor.yaml": source("vendor", "flux-system", "GitRepository") + "---\n" + other}
