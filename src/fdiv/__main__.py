"""The `fdiv` program: the command line, in a process that starts and ends quickly."""

import gc
import os
import signal
import sys
import traceback
from typing import Any

_INTERNAL_ERROR = 70


class _WithoutPandas:
    """pyarrow imports pandas wherever it is installed, only to ask whether a list is a series. No command needs it."""

    def find_spec(self, name: str, *_: Any) -> None:
        # Dask checks that its client has the cluster's packages.
        if name == "pandas" and "distributed" not in sys.modules:
            raise ModuleNotFoundError("The fdiv program does not load pandas.", name=name)


def run() -> None:
    received: list[int] = []

    def stop(number: int, _frame: Any) -> None:
        """Unwinding removes a half-written file, and takes our data off a cluster."""
        received.append(number)
        raise KeyboardInterrupt

    for name in ("SIGINT", "SIGTERM", "SIGHUP"):
        if hasattr(signal, name) and signal.getsignal(getattr(signal, name)) != signal.SIG_IGN:
            signal.signal(getattr(signal, name), stop)
    # Importing SciPy and numba makes a million objects and no garbage. Looking for some takes a second.
    gc.set_threshold(1_000_000)
    sys.meta_path.insert(0, _WithoutPandas())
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
