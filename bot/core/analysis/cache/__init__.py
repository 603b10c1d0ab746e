"""Spares work that was done before. Nothing outside analysis/ can tell that it exists."""
