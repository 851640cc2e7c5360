"""The loop that `demo`, `replay` and `run` share: source, engine, sinks, state."""
