"""The ledger: what was observed and decided, in SQLite."""
