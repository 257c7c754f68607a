"""From a platform's message to the inbox, and from there to the record."""
