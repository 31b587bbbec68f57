"""Pack and unpack .zip and .tar files."""
