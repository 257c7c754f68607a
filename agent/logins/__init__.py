"""OAuth logins to MCP servers: the team's, and each person's own."""
