"""Define the agent's exception."""


class SetupError(Exception):
    """The job cannot be started as it was requested. The message goes into the exit record."""
