"""How to repair a text: indentation, typos, edits, and which name was meant."""
