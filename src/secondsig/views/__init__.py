"""Words for people and agents, and JSON for programs."""
