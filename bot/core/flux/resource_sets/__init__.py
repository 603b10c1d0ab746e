"""What the Flux Operator makes of a ResourceSet."""
