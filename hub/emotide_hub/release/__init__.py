"""Signed models, and their roll-out to devices."""
