"""Commands that check an installation, back it up and restore it."""
