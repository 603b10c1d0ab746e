"""The API server's built-in validation. Data goes in and violations come out; nothing here knows of files.

`kinds` builds on `pods`, and both on the modules here.
"""
