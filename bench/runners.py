"""On simulated fleets: how often a bad machine is found, how often slots are, and how well the what-if predicts."""

from argparse import ArgumentParser
from statistics import fmean, median
from typing import NamedTuple

from bench.simulated import fleets, pools
from dashboards.queue.capacity import CapacityKind
from dashboards.queue.machines import Machine, observe
from dashboards.queue.replay import mean_wait
from dashboards.queue.slots import inference
from dashboards.queue.slots import replay as slots_replay
from dashboards.queue.slots.occupancy import Occupancy
from dashboards.queue.suspects import suspects

BAD_MACHINE = "m0"
PREDICTED_FLEETS = 100  # a replay is much slower than a judgement

# The targets.
LEAST_FOUND = 0.95
MOST_ACCUSED = 0.01
WORST_PREDICTION_ERROR = 0.2
LEAST_SLOTS_FOUND = 0.9  # of fixed limits that were reached
MOST_WRONG_SLOTS = 0.01


class Inferred(NamedTuple):
    """What was made of a simulated pool."""

    kind: CapacityKind
    slots: int | None
    real_slots: int | None
    was_full: bool
    error: float | None  # of the mean wait with one more slot, as a share of what really follows

    @property
    def is_wrong(self) -> bool:
        return self.slots is not None and self.slots != self.real_slots


def infer_slots(seed: int, shape: pools.Shape) -> Inferred:
    pool = pools.Pool(seed, shape)
    seen = pool.play()
    limit = inference.infer(Occupancy(seen))

    error = None
    if limit.slots:
        studied = [demand for demand in seen if demand.created >= limit.since]
        predicted = slots_replay.mean_wait(studied, limit, limit.slots + 1) or 0
        real = fmean(demand.wait for demand in pool.play(extra_slots=1) if demand.created >= limit.since)
        error = abs(predicted / real - 1)
    return Inferred(limit.kind, limit.slots, pool.slots, was_full=limit.peak == pool.slots, error=error)


def _report_slots(seeds: range) -> bool:
    by_shape = {shape: [infer_slots(seed, shape) for seed in seeds] for shape in pools.Shape}
    for shape, results in by_shape.items():
        wrong = sum(result.is_wrong for result in results)
        right = sum(result.slots is not None for result in results) - wrong
        elastic = sum(result.kind == CapacityKind.ELASTIC for result in results)
        print(f"{shape}, {len(results)} pools: slots right in {right}, wrong in {wrong}; {elastic} called elastic")

    everything = [result for results in by_shape.values() for result in results]
    errors = sorted(result.error for result in everything if result.error is not None)
    p95 = errors[len(errors) * 95 // 100]
    print(f"one more slot, {len(errors)} pools: error {median(errors):.1%}, p95 {p95:.1%}, worst {errors[-1]:.1%}")

    found = fmean(result.slots == result.real_slots for result in by_shape[pools.Shape.FIXED] if result.was_full)
    wrong_share = fmean(result.is_wrong for result in everything)
    return found >= LEAST_SLOTS_FOUND and wrong_share <= MOST_WRONG_SLOTS and p95 <= WORST_PREDICTION_ERROR


def prediction_error(seed: int) -> float:
    """Of the mean wait with one more runner, as a share of what really follows."""
    fleet = fleets.Queueing(seed)
    seen = fleet.play()
    machines = [*observe(seen), Machine("new", frozenset({"gpu"}))]
    predicted = mean_wait(seen, machines) or 0
    real = fmean(demand.wait for demand in fleet.play(extra_runners=1))
    return predicted / real - 1


def _suspected(seed: int, with_bad_machine: bool) -> set[str]:
    return {suspect.runner for suspect in suspects(fleets.health(seed, with_bad_machine))}


def main() -> bool:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--first-seed", type=int, default=1000)
    parser.add_argument("--fleets", type=int, default=400)
    options = parser.parse_args()
    seeds = range(options.first_seed, options.first_seed + options.fleets)

    finds = []
    accusations = []
    for seed in seeds:
        suspected = _suspected(seed, with_bad_machine=True)
        finds.append(BAD_MACHINE in suspected)
        accusations.append(bool(suspected - {BAD_MACHINE}))
        accusations.append(bool(_suspected(seed, with_bad_machine=False)))
    found = fmean(finds)
    accused = fmean(accusations)
    errors = [abs(prediction_error(seed)) for seed in seeds[:PREDICTED_FLEETS]]

    print(f"bad machine found in {found:.1%} of {len(seeds)} fleets")
    print(f"a healthy machine accused in {accused:.2%} of {len(accusations)} fleets")
    print(f"one more runner, {len(errors)} fleets: median error {median(errors):.1%}, worst {max(errors):.1%}")
    slots_hold = _report_slots(seeds[:PREDICTED_FLEETS])
    return found >= LEAST_FOUND and accused <= MOST_ACCUSED and max(errors) <= WORST_PREDICTION_ERROR and slots_hold
