"""Questionnaires: what they ask, how they are scored, and when they are due. Devices and hubs share it."""
