"""Slips lines of valid manifests, and counts how often the best repair gives back the original bytes."""
