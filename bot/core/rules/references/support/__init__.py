"""Reads references, and weighs the evidence that one which leads nowhere is a mistake."""
