"""The one exception that users are meant to read."""


class DusklocError(Exception):
    """A fault in the input or the set-up. The message is one line that names the cause and the remedy."""
