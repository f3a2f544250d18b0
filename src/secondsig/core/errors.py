"""Failures, sorted by who must act. Anything else is a bug of ours."""


class SetupError(Exception):
    """Wrong use or set-up. The message names the cause and the fix."""


class CouldNotRun(Exception):
    """Evidence could not be had. The message is the cause."""


class Cancelled(Exception):
    """The work is no longer wanted."""
