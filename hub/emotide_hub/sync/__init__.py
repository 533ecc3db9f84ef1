"""The hub's side of the protocol: sealed messages in, stored records and answers out."""
