"""QLC+'s web API: its pages, its WebSocket and the messages on it."""
