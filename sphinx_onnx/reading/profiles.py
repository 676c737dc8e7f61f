"""An onnxruntime profile, as the time of each kernel in a typical run."""

import collections
import json
import statistics
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from sphinx_onnx.model.overlay import MEMORY, PROVIDER, TIME, Kernel, Overlay, Record
from sphinx_onnx.reading.trace import KernelRun, outermost_calls

_ON_A_GPU = ("cuda", "rocm", "tensorrt", "nvtensorrt", "migraphx", "dml", "webgpu")
_SELDOM = "a branch is weighted by the share of runs that took it"
_LAUNCH = "only launch times on the GPU, as the profile has no GPU kernels"


@dataclass
class _Durations:
    """One kernel, with a time for each run that called it."""

    kernel: Kernel
    provider: str
    times: list[float] = field(default_factory=list)
    sizes: list[float] = field(default_factory=list)
    last_run: KernelRun | None = None  # the outermost call


def read_profile(text: str, label: str) -> Overlay:
    """Raise ValueError with the cause and the remedy."""
    try:
        calls, ends = outermost_calls(text)
    except json.JSONDecodeError as error:
        cause = f"is not whole JSON (line {error.lineno}: {error.msg})"
        raise ValueError(f"{cause}; give a profile that end_profiling() has closed") from None
    except (KeyError, TypeError, ValueError, OverflowError, RecursionError):
        cause = "has an event that is not as onnxruntime writes them"
        raise ValueError(f"{cause}; give the file that end_profiling() names") from None
    if not calls:
        raise ValueError("has no times of nodes; give onnxruntime's profile of at least one run")
    tally = _Timings()
    for call in calls:
        tally.add(call, call, None, 0)
    counts = [len(each.times) for each in tally.samples if each.kernel.parent is None]
    runs = ends if ends >= min(counts) else statistics.mode(counts)  # ends may be filtered out
    records = tuple(_record(each, runs) for each in tally.samples)
    remarks = [_SELDOM] if any(len(each.times) < runs for each in tally.samples) else []
    uses_gpu = any(each.provider.lower().startswith(_ON_A_GPU) for each in tally.samples)
    remarks += [_LAUNCH] if uses_gpu and not tally.has_device_times else []
    return Overlay(label, (TIME, MEMORY, PROVIDER), ("µs", "B", ""), records, runs, tuple(remarks))


def _typical(values: Sequence[float]) -> float:
    """Of two runs, the first only warms up."""
    return statistics.median(values) if len(values) > 2 else values[-1]


def _record(samples: _Durations, runs: int) -> Record:
    share, kernel = len(samples.times) / runs, samples.kernel
    time, nbytes = (_typical(each) * share for each in (samples.times, samples.sizes))
    return Record(kernel.name or kernel.op, (time, nbytes, samples.provider), kernel)


def _identity(kernel: Kernel) -> tuple[object, ...]:
    return kernel.name, kernel.op, kernel.position


def _signature(parent: KernelRun, calls: Iterable[KernelRun]) -> tuple[object, ...]:
    """Tell a node's graphs apart. Branches with no names may differ only in their shapes."""
    is_branch = parent.kernel.op == "If"
    kernels = (call.kernel for call in calls)
    return tuple(
        k if is_branch and k.name.startswith(f"{k.op}_") else _identity(k) for k in kernels
    )


class _Timings:
    def __init__(self) -> None:
        self.samples: list[_Durations] = []
        self.has_device_times = False
        self._positions: dict[tuple[object, ...], int] = {}
        self._visits: dict[tuple[object, ...], int] = collections.defaultdict(
            lambda: len(self._visits)
        )

    def add(self, call: KernelRun, outermost: KernelRun, parent: int | None, visit: int) -> None:
        """The rounds of a loop add up. An outermost kernel is called once in each run."""
        key = parent, visit, _identity(call.kernel)
        if (at := self._positions.setdefault(key, len(self.samples))) == len(self.samples):
            kernel = call.kernel._replace(parent=parent, visit=visit)
            self.samples.append(_Durations(kernel, call.provider))
        samples = self.samples[at]
        if samples.last_run is not outermost:
            samples.last_run = outermost
            samples.times.append(0)
            samples.sizes.append(0)
        samples.times[-1] += call.own_time
        samples.sizes[-1] = call.nbytes
        self.has_device_times |= call.on_device is not None
        for calls in call.visits:
            number = self._visits[_signature(call, calls)]
            for inner in calls:
                self.add(inner, outermost, at, number)
