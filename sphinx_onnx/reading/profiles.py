"""An onnxruntime profile, as the time of each kernel in a typical run."""

import collections
import json
import statistics
from collections.abc import Sequence
from typing import Any, NamedTuple

from sphinx_onnx.model.overlay import MEMORY, PROVIDER, TIME, Overlay, Record

_SUFFIX = "_kernel_time"
_RUN_GRAPHS = ("If", "Loop", "Scan", "SequenceMap", "BeamSearch", "GreedySearch", "Sampling")
_END_OF_RUN = "model_run"


class _Kernel(NamedTuple):
    name: str
    op: str
    provider: str
    start: float
    time: float
    nbytes: float


def _event(fields: dict[str, Any]) -> object:
    """Keep only what is needed of each object as it is parsed, as a profile can be huge."""
    name = fields.get("name")
    if fields.get("cat") == "Node" and str(name).endswith(_SUFFIX):
        op, provider, size = fields.get("args", ("", "", 0))
        numbers = (float(number) for number in (fields.get("ts", 0), fields["dur"], size))
        return _Kernel(str(name).removesuffix(_SUFFIX), str(op), str(provider), *numbers)
    if "cat" in fields:
        return name if name == _END_OF_RUN else None
    return fields.get("op_name", ""), fields.get("provider", ""), fields.get("output_size", 0)


def read_profile(text: str, label: str) -> Overlay:
    """Raise ValueError with the cause and the remedy."""
    try:
        events = json.loads(text, object_hook=_event)
    except json.JSONDecodeError as error:
        cause = f"is not whole JSON (line {error.lineno}: {error.msg})"
        raise ValueError(f"{cause}; call end_profiling() before the file is read") from None
    except (KeyError, TypeError, ValueError, RecursionError):
        events = None
    runs = _runs(events) if isinstance(events, list) else []
    if not runs:
        raise ValueError("has no times of nodes; give onnxruntime's profile of at least one run")
    kernels = {kernel[:2]: kernel for run in runs for kernel in run}
    totals = [_totals(run) for run in (runs if len(runs) > 2 else runs[-1:])]
    records = []
    for key, kernel in kernels.items():
        time, nbytes = (statistics.median(each) for each in zip(*(run[key] for run in totals)))
        records.append(Record(kernel.name, (time, nbytes, kernel.provider), kernel.op))
    return Overlay(label, (TIME, MEMORY, PROVIDER), ("µs", "B", ""), tuple(records), len(runs))


def _runs(events: Sequence[object]) -> list[list[_Kernel]]:
    """Where the ends of runs have been filtered out, the rarest kernel tells their number."""
    kernels = [event for event in events if isinstance(event, _Kernel)]
    counts = collections.Counter(kernel[:2] for kernel in kernels)
    if not counts:
        return []
    runs: list[list[_Kernel]] = [[]]
    if events.count(_END_OF_RUN) >= (number := min(counts.values())):
        for event in events:
            if isinstance(event, _Kernel):
                runs[-1].append(event)
            elif event == _END_OF_RUN:
                runs.append([])
        return [run for run in runs[:-1] if run]  # the rest was cut off
    runs, seen = [[] for _ in range(number)], collections.Counter[tuple[str, str]]()
    for kernel in kernels:
        runs[seen[kernel[:2]] * number // counts[kernel[:2]]].append(kernel)
        seen[kernel[:2]] += 1
    return runs


def _totals(run: Sequence[_Kernel]) -> dict[tuple[str, str], list[float]]:
    """The time of an If or a Loop includes that of its graphs' kernels, which come before it."""
    totals: dict[tuple[str, str], list[float]] = collections.defaultdict(lambda: [0, 0])
    outermost: list[_Kernel] = []
    for kernel in run:
        time = kernel.time
        while kernel.op in _RUN_GRAPHS and outermost and outermost[-1].start >= kernel.start:
            if outermost[-1].start + outermost[-1].time > kernel.start + kernel.time:
                break
            time -= outermost.pop().time
        outermost.append(kernel)
        totals[kernel[:2]][0] += max(0, time)
        totals[kernel[:2]][1] = kernel.nbytes
    return totals
