"""One file per experiment: parts in, Result out."""
