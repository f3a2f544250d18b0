"""The machine: folders, environments, processes, sandboxes and secrets."""
