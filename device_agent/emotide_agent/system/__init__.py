"""What the agent needs of the operating system."""
