"""Show a run on a terminal, in a plain log or to a CI service."""
