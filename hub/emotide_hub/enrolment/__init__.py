"""Who takes part: studies, participants and their devices, from invite to erasure."""
