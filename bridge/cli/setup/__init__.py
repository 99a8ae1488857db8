"""`lintel setup`, with a file for each of its longer steps."""
