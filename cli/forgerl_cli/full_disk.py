"""Recognises a full disk in the errors of the libraries that write files."""

import errno
import os

_NO_ROOM = "Free some space, or write to another disk."
_CAUSES = {
    # Python has these in an `OSError`. safetensors and tokenizers quote them in their own types.
    os.strerror(errno.ENOSPC): "The disk is full",
    os.strerror(errno.EDQUOT): "Your disk quota is used up",
    "database or disk is full": "The disk is full",
    # `torch.save` drops the system's error number.
    "basic_ios::clear: iostream error": "torch could not write a file: the disk may be full",
    "PytorchStreamWriter failed writing": "torch could not write a file: the disk may be full",
}


def failed_write(error: BaseException | None) -> str | None:
    """One line on the write that failed, if one led to this error."""
    while error is not None:
        if cause := next((said for sign, said in _CAUSES.items() if sign in str(error)), None):
            named = isinstance(error, OSError) and (error.filename2 or error.filename)
            return f"{cause}{f' ({named})' if named else ''}. {_NO_ROOM}"
        error = error.__cause__ or error.__context__
    return None
