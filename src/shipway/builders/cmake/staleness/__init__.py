"""What a build read and made, and what of it has to be made again."""
