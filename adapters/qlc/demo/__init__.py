"""A simulated QLC+ for the demo."""
