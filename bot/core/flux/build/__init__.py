"""One Kustomization's build: what it reads, what kustomize is shown, and why it fails."""
