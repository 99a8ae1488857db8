"""What the hub owes later: the way back of everything temporary, and delayed moves."""
