"""Small repositories for tests, and the shortest ways to run the core on them."""

from textwrap import dedent

from bot.core.analysis.analyse import analyse
from bot.core.analysis.context import Context
from bot.core.commands.build import render
from bot.core.commands.fix import repair
from bot.core.source import round_trip
from bot.core.source.tree import Tree

SYNC = """\
apiVersion: source.toolkit.fluxcd.io/v1
kind: GitRepository
metadata: {name: flux-system, namespace: flux-system}
spec: {interval: 1m, url: "ssh://git@example.com/team/fleet", ref: {branch: main}}
---
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata: {name: flux-system, namespace: flux-system}
spec:
  interval: 10m
  path: ./clusters/CLUSTER
  prune: true
  sourceRef: {kind: GitRepository, name: flux-system}
"""


def flux_kustomization(name="apps", path="./apps", spec="", source="{kind: GitRepository, name: flux-system}"):
    """`spec` is more YAML for the spec. It starts on line 11."""
    extra = "".join(f"  {line}\n" for line in dedent(spec).strip("\n").splitlines())
    return (
        "apiVersion: kustomize.toolkit.fluxcd.io/v1\nkind: Kustomization\n"
        f"metadata:\n  name: {name}\n  namespace: flux-system\n"
        f"spec:\n  interval: 10m\n  path: {path}\n  prune: true\n  sourceRef: {source}\n{extra}"
    )


def cluster(name="prod", path="./apps", spec="", flux=None):
    """A bootstrapped cluster whose Kustomization `apps` builds `path`. `flux` is its version, such as "2.8.1"."""
    files = {
        f"clusters/{name}/flux-system/gotk-sync.yaml": SYNC.replace("CLUSTER", name),
        f"clusters/{name}/apps.yaml": flux_kustomization(path=path, spec=spec),
    }
    if flux:
        files[f"clusters/{name}/flux-system/gotk-components.yaml"] = f"# Flux Version: v{flux}\n"
    return files


def manifest(kind, name, namespace="default", body="", api_version="v1"):
    """The name is on line 4 and the namespace, unless None, on line 5."""
    placed = "" if namespace is None else f"  namespace: {namespace}\n"
    return f"apiVersion: {api_version}\nkind: {kind}\nmetadata:\n  name: {name}\n{placed}{_text(body)}"


def deployment(name="web", namespace="default", container="", pod=""):
    """With a namespace, the image is on line 15, and `container` starts on line 16. `pod` follows it."""
    body = f"""\
spec:
  selector:
    matchLabels: {{app: {name}}}
  template:
    metadata:
      labels: {{app: {name}}}
    spec:
      containers:
        - name: main
          image: example.com/main:1
"""
    body += "".join(f"          {line}\n" for line in _text(container).splitlines())
    body += "".join(f"      {line}\n" for line in _text(pod).splitlines())
    return manifest("Deployment", name, namespace, body, "apps/v1")


def tree(files):
    """Text that starts with a line break is dedented; bytes stay as they are; None leaves the file out."""
    kept = {path: data for path, data in files.items() if data is not None}
    return Tree.of({path: data if isinstance(data, bytes) else _text(data).encode() for path, data in kept.items()})


def check(files, base=None, **options):
    return analyse(tree(files), None if base is None else tree(base), Context(**options))


def found(files, base=None, **options):
    """Each finding as "severity rule path:line"."""
    return places(check(files, base, **options).findings)


def places(findings):
    return [f"{each.severity} {each.rule} {each.path}:{each.line}" for each in findings]


def fixed(files, unsafe=True):
    """The text of each file that `preflux fix` changes."""
    before = tree(files)
    after = repair(before, unsafe=unsafe).tree
    return {path: after.files[path].blob.data.decode() for path in after.changed_since(before)}


def rendered(files, **options):
    """The data of each object, by "Kind/name"."""
    objects = [
        round_trip.load(each.yaml.encode(), "output") for each in render(tree(files), Context(**options)).manifests
    ]
    return {f"{each['kind']}/{each['metadata']['name']}": each for each in objects}


def _text(text):
    return dedent(text).removeprefix("\n") if text.startswith("\n") else text
