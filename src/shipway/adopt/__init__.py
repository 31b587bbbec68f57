"""Look at a project that has no settings yet, and write its first files."""
