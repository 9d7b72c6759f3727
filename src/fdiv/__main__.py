"""The `fdiv` program: the command line, in a process that starts and ends quickly."""

import gc
import os
import sys
import traceback

from fdiv.cli import INTERRUPTED, main

_INTERNAL_ERROR = 70


def run() -> None:
    # Importing scikit-learn and numba makes a million objects and no garbage. Looking for some takes a second.
    gc.set_threshold(1_000_000)
    # Names may have letters that the locale lacks.
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        main(prog_name="fdiv")
    except SystemExit as ending:
        if ending.code == INTERRUPTED:
            # Python would wait for threads that are still inside a library call.
            sys.stderr.flush()
            os._exit(INTERRUPTED)
        raise
    except Exception:
        # Python would exit with 1, which a pipeline takes for --fail-above.
        traceback.print_exc()
        sys.exit(_INTERNAL_ERROR)
    finally:
        gc.freeze()


if __name__ == "__main__":
    run()
