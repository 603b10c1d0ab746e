"""The order in which a cluster's parts can become ready."""
