"""Change flags: sustained shifts from a participant's own baseline."""
