"""MQTT: state out, commands in, and discovery for Home Assistant."""
