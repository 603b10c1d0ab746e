"""Rules about YAML that kustomize cannot read."""
