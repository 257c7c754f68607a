"""Which worker takes a thread's lane, and under which claim."""
