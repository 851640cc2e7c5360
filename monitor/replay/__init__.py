"""Replays of recorded data, and alerts worded for a terminal."""
