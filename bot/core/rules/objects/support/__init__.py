"""Turns an object's violations into findings, one for each cause."""
