"""Which releases of Flux and Kubernetes a cluster runs, and how that is known."""
