"""The phone app, measured in real browsers."""
