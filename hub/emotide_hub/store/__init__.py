"""What a hub keeps: its folder, keys, database, migrations and ledger."""
