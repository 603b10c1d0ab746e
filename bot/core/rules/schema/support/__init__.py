"""How an object misfits its schema, and the edits that would make it fit."""
