"""The `archive` kind of package."""
