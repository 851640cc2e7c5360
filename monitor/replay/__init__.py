"""What a replay writes besides alerts: its summary and its scores."""
