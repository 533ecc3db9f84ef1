"""The people who use the hub: who they are, what they may see, and what they did."""
