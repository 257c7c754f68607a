"""Pure work on paths and text."""
