"""The error that a user can act on."""


class ReactorError(Exception):
    """An error that is shown without a traceback, in one line that names the cause and the fix."""
