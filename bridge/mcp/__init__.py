"""MCP: one endpoint over HTTP, a relay for stdio, and OAuth."""
