"""Running kustomize and helm: provisioning, staging and caching."""
