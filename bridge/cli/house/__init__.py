"""Commands that look at the house and act on it, through the running hub."""
