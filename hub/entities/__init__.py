"""The entities of the house: their state, their names, their guards, and how a request selects them."""
