"""Installing, trusting and diagnosing."""
