"""Says why a job failed, in its user's terms."""

import errno
import logging
import os

from canthus.errors import CanthusError

logger = logging.getLogger(__name__)

# Matched as text, because the store's and the database's errors carry no number.
_NO_ROOM = (*map(os.strerror, (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)), "disk is full")

OUT_OF_MEMORY = "Give the worker more memory, or try the preset fast."


def explain(error: Exception) -> str:
    if isinstance(error, CanthusError):
        return str(error)
    logger.warning("A job failed.", exc_info=error)
    if isinstance(error, MemoryError):
        return f"Training ran out of memory. {OUT_OF_MEMORY}"
    if not isinstance(error, OSError):
        return (
            f"Training met an error that it did not expect ({type(error).__name__}). "
            "The worker's log has the cause."
        )
    cause = (error.strerror or str(error)).rstrip(".")
    if any(text in cause for text in _NO_ROOM):
        return f"The disk is full ({cause}). Make room, and submit the job again."
    return f"The worker cannot read or write its files ({cause})."
