"""The API server's validation, by area. Data goes in and refusals come out; nothing here knows of files."""
