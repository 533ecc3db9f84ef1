"""A study's questionnaires: what its devices are to ask, and what was answered."""
