"""Python interpreters, and environments with pinned packages."""
