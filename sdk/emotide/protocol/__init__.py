"""What a device and its hub say to each other, and how it is sealed, signed and carried."""
