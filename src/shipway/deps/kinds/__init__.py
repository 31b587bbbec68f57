"""The built-in kinds of dep. The settings choose each by a key of its name."""
