"""From a stored message to its delivered answer."""
