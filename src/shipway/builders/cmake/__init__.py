"""Configure, build, test and install with CMake, without inheriting its false greens."""
