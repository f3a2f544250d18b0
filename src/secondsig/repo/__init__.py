"""git: snapshots, history and scratch checkouts. Nothing here writes to the index, refs or working tree."""
