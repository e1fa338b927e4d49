"""The errors that Canthus raises on purpose. Each message names the cause in the user's terms."""


class CanthusError(Exception):
    """Base of every error that is the input's fault, not a bug."""


class InvalidInputError(CanthusError, ValueError):
    """A parameter, box, recipe or dataset that cannot be used as given."""


class UnreadableImageError(InvalidInputError):
    """Bytes that are empty, cut short or not an image."""


class TooLargeError(InvalidInputError):
    """Input past a stated limit."""


class NotFoundError(CanthusError, LookupError):
    """A model, version, dataset or job that does not exist."""


class ConflictError(CanthusError):
    """A request that the present state rules out."""


class DamagedModelError(CanthusError):
    """A model file that is cut, altered or inconsistent."""


class BusyError(CanthusError):
    """A queue is full, so the same request may succeed later."""
