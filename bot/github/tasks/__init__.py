"""One try at each kind of job. Any of them can be stopped anywhere and run again."""
