"""Two builds of Penstock in turns, on the same records. Identical runs differ widely, so read the median ratio."""

import sys
from dataclasses import replace
from pathlib import Path
from statistics import median

from compare import run_once, scenarios
from rig import Run, parser, rig


def row(title: str, rounds: list[tuple[Run, Run]]) -> str:
    ratios = [ours.records_per_cpu_second / other.records_per_cpu_second for ours, other in rounds]
    peaks = [f"{median(run.peak_mib for run in runs):.0f}" for runs in zip(*rounds, strict=True)]
    return f"| {title} | {median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f}) | {' | '.join(peaks)} |"


def main() -> None:
    arguments = parser(__doc__, records=1_000_000)
    arguments.add_argument("other", type=lambda path: Path(path).resolve(), help="the build to compare it with")
    arguments.add_argument("--rounds", type=int, default=9, help="runs of each build (default: %(default)s)")
    arguments.add_argument("--scenario", action="append", choices=scenarios(0), help="only this one; may be repeated")
    options = arguments.parse_args()

    # Not every release has a sink for tables.
    wanted = options.scenario or scenarios(0).keys() - {"postgres"}
    chosen = [scenario for name, scenario in scenarios(options.records).items() if name in wanted]
    print("| scenario | records per CPU-second, as a multiple of the other's | peak MiB | the other's |")
    print("|---|---|---|---|")
    with rig(options) as ours:
        builds = [ours, replace(ours, binary=options.other)]
        for scenario in chosen:
            rounds = []
            for number in range(options.rounds):
                # Each goes first in turn, in case one run warms the machine up for the next.
                runs = {side: run_once(builds[side], scenario, "Penstock") for side in (number % 2, 1 - number % 2)}
                rounds.append((runs[0], runs[1]))
                print(row(f"{scenario.title}, round {number + 1}", rounds[-1:]), file=sys.stderr)
            print(row(scenario.title, rounds), flush=True)


if __name__ == "__main__":
    main()
