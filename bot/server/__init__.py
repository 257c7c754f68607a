"""`threadpad serve`: the process, its wiring and its routine work."""
