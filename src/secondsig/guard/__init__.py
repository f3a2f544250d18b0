"""Answers before a tool runs: pass, ask or deny."""
