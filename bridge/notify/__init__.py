"""Delivery of alerts and messages."""
