"""SQLite and Postgres behind one interface, with the fence, the checkpoint savers and migration."""
