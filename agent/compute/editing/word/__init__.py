"""Word: its text, what may be changed in it, tracked changes and comments."""
