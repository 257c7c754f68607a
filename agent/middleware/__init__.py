"""What happens around each call of the model and of a tool. `graph` gives the order."""
