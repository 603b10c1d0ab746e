"""The API server's validation. Data goes in and refusals come out; nothing here knows of files.

`kinds` builds on `pods`, and both on the modules here.
"""
