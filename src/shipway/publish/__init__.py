"""Send a release to its destinations. `base` says what a publisher is, and `flow` drives them."""
