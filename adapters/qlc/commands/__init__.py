"""A command on an entity: planned as frames, then sent as messages."""
