"""What may be read beyond a thread, and the agent's way there."""
