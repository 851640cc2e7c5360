"""Getting started: drafts a config from a sample, and shows how a config reads one."""
