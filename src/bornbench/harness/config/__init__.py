"""From a command line to checked jobs: composing, typing and hashing configs."""
