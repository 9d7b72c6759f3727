"""Standard output and error that survive a reader who leaves early, and an encoding that lacks our signs."""

import codecs
import errno
import io
import os
from typing import Any

_PLAIN = {"≤": "<=", "≥": ">=", "≈": "~", "≠": "!=", "±": "+/-", "×": "x", "→": "->", "‖": "||", "∞": "inf", "·": "."}
_PLAIN |= dict.fromkeys("‘’", "'") | dict.fromkeys("“”", '"')
_PLAIN |= dict.fromkeys("−–—─━", "-") | {"…": "..."}
# Windows reports a closed pipe as an invalid argument.
_CLOSED_PIPE = (errno.EPIPE, errno.EINVAL) if os.name == "nt" else (errno.EPIPE,)


class _Pipe(io.FileIO):
    def write(self, data: Any) -> int:
        """Once nobody reads, as after `head`, the rest is dropped: the exit code must still give the verdict."""
        try:
            return super().write(data)
        except OSError as error:
            if error.errno not in _CLOSED_PIPE:
                raise
            return len(data)


def forgiving(stream: Any) -> Any:
    codecs.register_error("fdiv", _in_ascii)
    if stream is None:
        return io.StringIO()
    if not stream.isatty():
        pipe = io.BufferedWriter(_Pipe(stream.fileno(), "w", closefd=False))
        stream = io.TextIOWrapper(pipe, stream.encoding, line_buffering=stream.line_buffering)
    stream.reconfigure(errors="fdiv")
    return stream


def _in_ascii(error: Any) -> tuple[str, int]:
    """A letter of the user's own is given by its number, so that two names never look alike."""
    sign = error.object[error.start]
    return _PLAIN.get(sign) or sign.encode("ascii", "backslashreplace").decode(), error.start + 1
