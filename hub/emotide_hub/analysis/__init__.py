"""A study as a statistician and its coordinator need it: by participant and day or week."""
