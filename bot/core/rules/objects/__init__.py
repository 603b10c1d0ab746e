"""Rules about objects that Flux would apply."""
