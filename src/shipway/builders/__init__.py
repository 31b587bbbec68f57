"""The build systems, each of which turns a target's sources into an install tree."""
