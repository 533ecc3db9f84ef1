"""Backups, the key that seals them, restores, and the ledger of what a restore must not undo."""
