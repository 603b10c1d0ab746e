"""A small Flux repository, and files to add to it."""

SYNC = """\
apiVersion: source.toolkit.fluxcd.io/v1
kind: GitRepository
metadata: {name: flux-system, namespace: flux-system}
spec: {interval: 1m, url: "ssh://git@git.example.com/fleet", ref: {branch: main}}
"""


def flux_kustomization(name, path):
    return f"""\
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata: {{name: {name}, namespace: flux-system}}
spec: {{interval: 5m, path: {path}, prune: true, sourceRef: {{kind: GitRepository, name: flux-system}}}}
"""


def config_map(name, namespace=None):
    place = f"  namespace: {namespace}\n" if namespace else ""
    return f"apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {name}\n{place}data:\n  colour: blue\n"


def listing(entry, namespace="namespace: default\n"):
    return f"apiVersion: kustomize.config.k8s.io/v1beta1\nkind: Kustomization\n{namespace}resources:\n  - {entry}\n"


def cluster(name, path=None):
    """By default it applies the directory of its name."""
    home = f"clusters/{name}"
    return {
        f"{home}/flux-system/gotk-sync.yaml": f"{SYNC}---\n{flux_kustomization('flux-system', f'./{home}')}",
        f"{home}/workloads.yaml": flux_kustomization("workloads", path or f"./{name}"),
    }


MAIN = {
    "clusters/edge/flux-system/gotk-sync.yaml": f"{SYNC}---\n{flux_kustomization('flux-system', './clusters/edge')}",
    "clusters/edge/workloads.yaml": flux_kustomization("workloads", "./workloads"),
    "workloads/blog/kustomization.yaml": listing("theme.yaml"),
    "workloads/blog/theme.yaml": config_map("theme"),
}
FAULT = {"workloads/flags.yaml": config_map("flags")}
