"""The web app that makes a wearer's phone the agent: its files, and its way to the broker."""
