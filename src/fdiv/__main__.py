"""The `fdiv` program: the command line, in a process that starts and ends quickly."""

import gc
import os
import signal
import sys
import traceback
from typing import Any

_INTERNAL_ERROR = 70


def run() -> None:
    received: list[int] = []

    def stop(number: int, _frame: Any) -> None:
        """Unwinding removes a half-written file, and takes our data off a cluster."""
        received.append(number)
        raise KeyboardInterrupt

    for name in ("SIGINT", "SIGTERM", "SIGHUP"):
        if hasattr(signal, name) and signal.getsignal(getattr(signal, name)) != signal.SIG_IGN:
            signal.signal(getattr(signal, name), stop)
    # Importing scikit-learn and numba makes a million objects and no garbage. Looking for some takes a second.
    gc.set_threshold(1_000_000)
    try:
        from fdiv.cli import main, streams

        sys.stdout, sys.stderr = streams.forgiving(sys.stdout), streams.forgiving(sys.stderr)
        main(prog_name="fdiv")
    except Exception:
        # Python would exit with 1, which a pipeline takes for a failed gate.
        if not received:
            traceback.print_exc()
        sys.exit(_INTERNAL_ERROR)
    finally:
        # A library may have turned the interruption into an error of its own, and Python would wait for its threads.
        if received:
            os._exit(128 + received[0])
        gc.freeze()


if __name__ == "__main__":
    run()
