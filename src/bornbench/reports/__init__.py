"""Tables and figures from logged runs."""
