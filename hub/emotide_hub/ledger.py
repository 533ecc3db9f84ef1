"""See `emotide_hub.backup.ledger`."""

from emotide_hub.backup.ledger import note

__all__ = ["note"]
