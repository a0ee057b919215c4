"""Users' files, each read by the library that owns its format."""
