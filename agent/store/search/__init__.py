"""Ranked search over one thread's messages, tool results and files."""
