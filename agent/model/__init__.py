"""The model: how it is reached, what each kind of server needs, and what its failures mean."""
