"""The web application: its API, and what every request passes through."""
