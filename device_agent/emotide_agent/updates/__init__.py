"""Downloads and tries a release for the core."""
