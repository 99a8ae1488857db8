"""The running QLC+: the connection, what it plays, and the channels that the hub holds in it."""
