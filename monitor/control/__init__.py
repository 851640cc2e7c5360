"""Operators' commands: accept, relearn, mute and unmute."""
