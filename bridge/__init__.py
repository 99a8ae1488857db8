"""The hub's interfaces: MCP, MQTT, notifications, the page and the command line."""
