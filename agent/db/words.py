"""How passages are numbered in the table `passage_terms`, and in each engine's index of their words."""

THREAD_SHIFT = 32  # a passage's id is its thread's number, and then this many bits
UNSPOKEN = 1 << 31  # in a thread, files and tool results count from here: they are nobody's neighbours
SHORTEST_START = 3  # letters. Too many words begin with fewer
