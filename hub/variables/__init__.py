"""The hub's own variables: flags, numbers, text and choices, and values that a formula derives."""
