"""Find or provide the compilers, interpreters and compiler caches that builds use."""
