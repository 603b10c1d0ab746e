"""Rules for what one object needs of another: that it exists, and that it may be used."""
