"""Sources of sound: a microphone and a recording."""
