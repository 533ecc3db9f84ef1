"""Weeks of a simulated wearer's life, run through the real agent on a fast clock."""
