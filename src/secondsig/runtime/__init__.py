"""The processes: hook client, resident and worker."""
