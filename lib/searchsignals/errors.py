"""The ways in which a command stops without being broken."""


class UserError(ValueError):
    """The input or the settings are at fault. The message is one line: the cause, then the remedy."""


class Skipped(Exception):
    """There is nothing new, or too little data. The message is the reason, and the exit status is 0."""


class Unavailable(RuntimeError):
    """A service cannot be reached, so a later try may work. The message is one line, and the status 1."""
