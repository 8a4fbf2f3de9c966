"""The error that a user can act on."""


class ReactorError(Exception):
    """Its text is one line that names the cause and the fix. It is shown without a traceback."""
