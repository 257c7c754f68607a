"""Changing the words of a Word document or a deck in place. `editor.py` is the way in."""
