"""`make demo`: the real App reviews a pull request on the stand-in for GitHub."""
