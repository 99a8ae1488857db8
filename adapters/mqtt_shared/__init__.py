"""Lintel's MQTT bus as both ends know it: the bridge that publishes one, and the adapter that mounts one."""
