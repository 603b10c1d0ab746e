"""Finding where each cluster starts."""
