"""Home Assistant as a controller, through its WebSocket API."""
