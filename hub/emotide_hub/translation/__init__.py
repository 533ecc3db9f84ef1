"""Translations of what wearers read: their template, the .po file, and its upload."""
