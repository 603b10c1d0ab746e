"""The base branches, whose pushes break open pull requests and repair them, and are sound themselves."""

from __future__ import annotations

import random
from dataclasses import dataclass, field

from standin.author import Author
from standin.git import Files

MAIN = {
    "clusters/edge/flux-system/gotk-sync.yaml": """\
apiVersion: source.toolkit.fluxcd.io/v1
kind: GitRepository
metadata: {name: flux-system, namespace: flux-system}
spec: {interval: 1m, url: "ssh://git@git.example.com/fleet", ref: {branch: main}}
---
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata: {name: flux-system, namespace: flux-system}
spec: {interval: 5m, path: ./clusters/edge, prune: true, sourceRef: {kind: GitRepository, name: flux-system}}
"""
}

_SHARE_HARMLESS = 0.3
_SHARE_UNANNOUNCED = 0.1


@dataclass(frozen=True)
class Need:
    """Something that the base has, and that a pull request uses. NAME stands for the pull request's."""

    there: Files
    gone: Files
    user_path: str
    user: str


def _config_map(name: str, key: str) -> str:
    return f"apiVersion: v1\nkind: ConfigMap\nmetadata: {{name: {name}, namespace: default}}\ndata: {{{key}: blue}}\n"


NEEDS = (
    # A file that only the pull request's build reads.
    Need(
        {"parts/theme.yaml": _config_map("theme", "colour")},
        {"parts/theme.yaml": None},
        "clusters/edge/NAME/kustomization.yaml",
        """\
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namePrefix: NAME-
resources:
  - ../../../parts/theme.yaml
""",
    ),
    # A key of an object, in a file that the pull request does not name.
    Need(
        {"clusters/edge/shared.yaml": _config_map("shared", "colour")},
        {"clusters/edge/shared.yaml": _config_map("shared", "size")},
        "clusters/edge/NAME.yaml",
        """\
apiVersion: v1
kind: Pod
metadata: {name: NAME, namespace: default}
spec:
  containers:
    - name: main
      image: example.com/main:1
      env:
        - name: COLOUR
          valueFrom: {configMapKeyRef: {name: shared, key: colour}}
""",
    ),
)


@dataclass
class Base:
    author: Author
    gone: list[Need] = field(default_factory=list)
    removals: list[tuple[Need, str]] = field(default_factory=list)
    """Each with its commit."""
    pushes: list[tuple[str, bool]] = field(default_factory=list)
    """Each commit, and whether its webhook was sent."""

    def start(self) -> None:
        self.author.commit_to_main({**MAIN, **{path: text for need in NEEDS for path, text in need.there.items()}})

    def push(self, chance: random.Random) -> None:
        need = None if chance.random() < _SHARE_HARMLESS else chance.choice(NEEDS)
        self._push(need, is_announced=chance.random() >= _SHARE_UNANNOUNCED)

    def finish(self) -> None:
        """Only the sweep would find a last push with no webhook, and that takes minutes."""
        if self.pushes and not self.pushes[-1][1]:
            self._push(None, is_announced=True)

    def wrong_checks(self) -> list[str]:
        """Each push passes, once. One that changes only a file which nothing reads is neutral."""
        wrong = []
        for commit, is_announced in self.pushes:
            found = [run["conclusion"] for run in self.author.runs_on(commit) if run["conclusion"] != "cancelled"]
            if found not in (["success"], ["neutral"]) and (found or is_announced):
                wrong.append(f"{self.author.repository.full_name}@{commit[:7]} got {found}")
        return wrong

    def _push(self, need: Need | None, *, is_announced: bool) -> None:
        """It takes the need away, or brings it back."""
        files: Files = {"README.md": f"Push {len(self.pushes)}\n"}
        if need:
            files = need.there if need in self.gone else need.gone
        commit = self.author.push_to("main", files) if is_announced else self.author.commit_to_main(files)
        self.pushes.append((commit, is_announced))
        if need in self.gone:
            self.gone.remove(need)
        elif need:
            self.gone.append(need)
            self.removals.append((need, commit))
