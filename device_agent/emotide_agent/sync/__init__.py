"""Carries the core's messages to the hub, and keeps its records in a file."""
