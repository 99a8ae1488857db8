"""QLC+'s XML files: workspaces, fixture definitions and channel modifiers."""
