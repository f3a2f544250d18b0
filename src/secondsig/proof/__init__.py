"""Evidence that needs no model."""
