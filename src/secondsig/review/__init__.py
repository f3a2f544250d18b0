"""Evidence from an independent model."""
