"""What a search may run on."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from fdiv._core.notices import InputError
from fdiv._runtime.cluster import spread
from fdiv._runtime.extras import require
from fdiv._runtime.threads import Job, Result, stream, thread_count
from fdiv.neighbors.tiles import search
from fdiv.neighbors.tiles.cloud import Cloud

# Each thread holds a tile on the device, and a few are enough to keep it busy.
_DEVICE_THREADS = 4


class Hardware(NamedTuple):
    threads: int = 1
    device: Any = None  # a PyTorch device for the tiles

    @classmethod
    def of(cls, n_jobs: int | None, device: Any) -> "Hardware":
        if device is None:
            return cls(thread_count(n_jobs))
        torch = require("torch", "gpu", "Searching on a device")
        try:
            torch.ones(1, dtype=torch.float64, device=device).item()
        except (AssertionError, ImportError, RuntimeError, TypeError) as error:
            cause = str(error).partition("\n")[0][:200].rstrip(".")
            raise InputError(
                f"PyTorch cannot compute in float64 on device {device!r}: {cause}. "
                "Leave the device out to search on the CPU."
            ) from None
        return cls(min(thread_count(n_jobs), _DEVICE_THREADS), torch.device(device))

    @property
    def is_accelerated(self) -> bool:
        return self.device is not None and self.device.type != "cpu"

    @property
    def engine(self) -> Any:
        """The module whose `nearest` and `count_within` take the clouds that `place` returns."""
        if self.device is None:
            return search
        from fdiv.neighbors import device_search

        return device_search

    def spread(self, work: Callable[[Job], Result], jobs: Sequence[Job], stage: str) -> Iterator[Result]:
        """A device is this machine's, so its jobs stay here."""
        if self.device is None:
            return spread(work, jobs, self.threads, stage)
        return stream(work, [jobs], self.threads, stage)

    def place(self, cloud: Cloud) -> Cloud:
        return cloud if self.device is None else self.engine.place(cloud, self.device)
