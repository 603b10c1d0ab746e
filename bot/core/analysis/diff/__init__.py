"""What a change does to each cluster."""
