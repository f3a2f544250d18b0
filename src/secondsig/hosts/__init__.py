"""One module per agent CLI: payload to event, reply to output, and what to install."""
