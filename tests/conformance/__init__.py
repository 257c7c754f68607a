"""`make conformance`: our MCP client against the protocol's own suite and its reference server."""
