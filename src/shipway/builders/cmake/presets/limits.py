"""Limits on the size and depth of presets. Real projects stay far below them, and the reader refuses anything more."""

MAX_FILE_BYTES = 8 * 1024 * 1024
MAX_JSON_DEPTH = 256
MAX_INCLUDE_DEPTH = 100
MAX_INHERITANCE_DEPTH = 100
MAX_CONDITION_DEPTH = 64

# Variables that refer to each other through $env{} can form a chain, and double in length at each link.
MAX_ENVIRONMENT_DEPTH = 100
MAX_EXPANDED_LENGTH = 1024 * 1024
