"""Rules for objects that are each valid, but do not work together in one cluster."""
