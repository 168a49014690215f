"""On simulated fleets: how often a bad machine is found or a healthy one accused, and how well the what-if predicts."""

from argparse import ArgumentParser
from statistics import fmean, median

from bench.simulated import fleets
from dashboards.queue.machines import Machine, observe
from dashboards.queue.replay import mean_wait
from dashboards.queue.suspects import suspects

BAD_MACHINE = "m0"
PREDICTED_FLEETS = 100  # a replay is much slower than a judgement

# The targets.
LEAST_FOUND = 0.95
MOST_ACCUSED = 0.01
WORST_PREDICTION_ERROR = 0.2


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
    return found >= LEAST_FOUND and accused <= MOST_ACCUSED and max(errors) <= WORST_PREDICTION_ERROR
