"""The files that a Flux source hands to a Kustomization."""
