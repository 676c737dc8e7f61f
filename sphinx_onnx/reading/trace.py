"""The events of an onnxruntime profile, as calls of kernels that hold those of their graphs.

An event is written when it ends, so a graph's kernels come before the If or Loop that ran them.
"""

import bisect
import collections
import functools
import json
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from sphinx_onnx.model.overlay import LARGEST, Kernel

_SUFFIX = "_kernel_time"
_RUN_GRAPHS = ("If", "Loop", "Scan", "SequenceMap", "Sampling")  # and each kind of search
_END_OF_RUN, _END_OF_GRAPH = "model_run", "SequentialExecutor::Execute"


@dataclass(eq=False, slots=True)
class KernelRun:
    kernel: Kernel
    provider: str
    nbytes: float
    thread: str
    start: float
    time: float
    on_device: float | None = None  # of its GPU kernels; `time` is then that of their launch
    visits: Sequence[Sequence["KernelRun"]] = ()  # one for each run of one of its graphs
    ends_graph: bool = False

    @property
    def own_time(self) -> float:
        if self.on_device is not None:
            return self.on_device
        return max(0, self.time - sum(call.time for calls in self.visits for call in calls))

    def holds(self, other: "KernelRun") -> bool:
        """Starts and times are each rounded down to a microsecond."""
        return self.start <= other.start and other.start + other.time <= self.start + self.time + 1


class _DeviceWork(NamedTuple):
    parent: str
    start: float
    time: float


class _OpenEnd(NamedTuple):
    name: str
    thread: str


def _amount(value: Any) -> float:
    if not 0 <= (number := float(value)) <= LARGEST:
        raise ValueError
    return number


def _first_shape(listed: Any) -> tuple[int, ...] | None:
    """They are listed as in `[{"float": [1, 3]}]`."""
    if not (isinstance(listed, list) and listed and isinstance(listed[0], dict)):
        return None
    return next((tuple(map(int, sizes)) for sizes in listed[0].values()), None)


def _event(shared: dict[Kernel, Kernel], fields: dict[str, Any]) -> object:
    """Keep only what is needed of each object as it is parsed, as a profile can be huge."""
    if "cat" not in fields:
        return fields
    name, args = str(fields.get("name")), dict(fields.get("args") or {})
    thread, start = sys.intern(str(fields.get("tid"))), float(fields.get("ts", 0))
    if fields["cat"] == "Node" and name.endswith(_SUFFIX):
        position = args.get("node_index")
        shapes = (_first_shape(args.get(f"{side}_type_shape")) for side in ("input", "output"))
        kernel = Kernel(
            name.removesuffix(_SUFFIX),
            str(args.get("op_name", "")),
            None if position is None else int(position),
            tuple(shapes),
        )
        provider = sys.intern(str(args.get("provider", "")))
        nbytes, time = _amount(args.get("output_size", 0)), _amount(fields["dur"])
        return KernelRun(shared.setdefault(kernel, kernel), provider, nbytes, thread, start, time)
    if fields["cat"] == "Kernel" and "parent_name" in args:
        parent = str(args["parent_name"]).removesuffix(_SUFFIX)
        return _DeviceWork(parent, start, _amount(fields["dur"]))
    return _OpenEnd(name, thread) if name in (_END_OF_RUN, _END_OF_GRAPH) else None


def outermost_calls(text: str) -> tuple[list[KernelRun], int]:
    """Return those of the main graph in whole runs, thread by thread, and the number of runs."""
    parsed = json.loads(text, object_hook=functools.partial(_event, {}))
    events = parsed.get("traceEvents") if isinstance(parsed, dict) else parsed
    events = events if isinstance(events, list) else []
    _add_device_work(events)
    threads: dict[str, list[KernelRun]] = collections.defaultdict(list)
    whole: dict[str, int] = {}  # how many of each thread's calls are of runs that have ended
    runs = collections.Counter[str]()
    for event in events:
        if isinstance(event, KernelRun):
            _nest(event, threads[event.thread])
        elif isinstance(event, _OpenEnd) and event.name == _END_OF_RUN:
            runs[event.thread] += 1
            # In parallel mode, kernels run on a pool's threads and the run ends on the caller's.
            for thread in [event.thread] if threads.get(event.thread) else threads:
                whole[thread] = len(threads[thread])
        elif isinstance(event, _OpenEnd) and threads.get(event.thread):
            threads[event.thread][-1].ends_graph = True
    every = [call for calls in threads.values() for call in calls]
    ended = [call for thread, count in whole.items() for call in threads[thread][:count]]
    return (ended, runs.total()) if 2 * len(ended) >= len(every) else (every, 0)


def _nest(call: KernelRun, earlier: list[KernelRun]) -> None:
    if call.kernel.op in _RUN_GRAPHS or call.kernel.op.endswith("Search"):
        visits: list[list[KernelRun]] = []
        while earlier and call.holds(earlier[-1]):
            if earlier[-1].ends_graph or not visits:
                visits.append([])
            visits[-1].append(earlier.pop())
        call.visits = [calls[::-1] for calls in reversed(visits)]
    earlier.append(call)


def _add_device_work(events: Sequence[object]) -> None:
    """It follows the call that launched it, though not always at once."""
    calls: dict[str, list[KernelRun]] = collections.defaultdict(list)
    for event in events:
        if isinstance(event, KernelRun):
            calls[event.kernel.name].append(event)
        elif isinstance(event, _DeviceWork) and (named := calls.get(event.parent)):
            later = bisect.bisect(named, event.start, key=lambda call: call.start)
            call = named[max(0, later - 1)]
            call.on_device = (call.on_device or 0) + event.time
