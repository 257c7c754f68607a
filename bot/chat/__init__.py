"""What the core and the adapters share. Nothing here knows the agent, the database or a platform."""
