"""How Git hosts, Helm repositories and OCI registries are asked. Every request goes through the `Client`."""
