"""The kinds of section in a report: of a problem, of a sweep and of a search."""
