"""Running kustomize: provisioning, staging and caching."""
