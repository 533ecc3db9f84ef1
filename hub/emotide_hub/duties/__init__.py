"""What the hub does by the calendar: it tells staff of alerts, and ends retention periods."""
