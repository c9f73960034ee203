"""The error that a user can mend."""


class UserError(Exception):
    """A mistake in the input or the settings; the command line prints it without a traceback.

    The message names the file or key, the value and the fix.
    """
