"""Recordings in, a checkpoint out: the paper's model, the default one, and the part that listens."""
