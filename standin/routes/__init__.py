"""The stand-in's routes, laid out like Enterprise Server's."""
