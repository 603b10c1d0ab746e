"""What Flux does around kustomize, and the walk over a repository's Kustomizations."""
