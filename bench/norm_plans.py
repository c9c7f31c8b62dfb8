"""Times the scheduler's other candidates, to check their results and to fit its estimate."""

import json
from collections.abc import Callable
from typing import Any, TextIO

from gpuwhy.norm import _kernels, _library
from norm_timing import ColdTimer, distance

DIRECTIONS = ("forward", "backward")
DIFFERENCES = ("meeting", "waves", "lanes", "cache_hints", "meeting lanes", "meeting parts")


def alternatives(problem: _library.Problem) -> list[dict[str, Any]]:
    """The chosen plan, its variations, and then others, those that differ most first."""
    plans = _library.plans(problem, _library.Options())
    plans = [plan for plan in plans if plan.estimate_ns < 1.7 * plans[0].estimate_ns + 2000]

    def fixed(plan: _library.Plan, **knobs: int) -> dict[str, Any]:
        options = {"meeting": plan.meeting, "lanes": plan.lanes, "parts": plan.parts}
        options |= {"cache_hints": plan.cache_hints, **knobs}
        return {"options": options, "estimate_us": round(plan.estimate_ns / 1e3, 2)}

    best = plans[0]
    found = [fixed(best)]
    if best.batches > 4:
        found += [fixed(best, depth=6)]
    if best.batches > 8:
        found += [fixed(best, cache_hints=best.cache_hints ^ evictions) for evictions in (1, 2, 3)]
    if best.register_batches:
        found += [fixed(best, register_batches=0)]
    for most in (4, 8, 20):
        for fields in DIFFERENCES:
            firsts: dict[tuple[int, ...], _library.Plan] = {}
            for plan in plans:
                firsts.setdefault(tuple(getattr(plan, name) for name in fields.split()), plan)
            found += [new for new in map(fixed, list(firsts.values())[:most]) if new not in found]
    return found


def try_plans(
    timer: ColdTimer, problem: _library.Problem, work: Callable[[], Any], most: int, log: TextIO
) -> None:
    """Writes a line of JSON for each plan of `work`."""
    sizes = {name: getattr(problem, name) for name, *_ in problem._fields_}
    expected = work()
    for plan in alternatives(problem)[:most]:
        _kernels.options.choose(**plan["options"])
        graph, found = timer.capture(work)
        (time_us,) = timer.medians_us([graph], 5)
        row = {"problem": sizes, "time_us": round(time_us, 2), **plan}
        print(json.dumps(row | {"error": distance(found, expected)}), file=log, flush=True)
        del graph, found
    _kernels.options.choose()
