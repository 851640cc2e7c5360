"""Errors that the user can fix."""


class UserError(ValueError):
    """Bad input or settings. The message names the cause and the fix, and is shown without a traceback."""


class StateError(UserError):
    """Saved state that is damaged, or was written by a later version."""
