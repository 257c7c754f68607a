"""What the bot keeps of a thread. Each table has one owner here, which holds all of its SQL."""
