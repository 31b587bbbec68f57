"""Make, audit and test artifacts. `base` says what a kind of package is, and each kind has a module or a folder."""
