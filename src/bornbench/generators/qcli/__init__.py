"""IQP circuits that are made for their place on the correlation map, and fitted to no data."""
