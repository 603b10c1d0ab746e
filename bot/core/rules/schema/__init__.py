"""Rules for what the schema of a kind refuses, and for kinds that have none on the cluster."""
