"""Damage real AXA trips in every known way, and find harsh events on the simulator.

python benchmarks/dirty_data.py AXA_DRIVERS [EVERY_NTH_TRIP]
"""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from damage import DAMAGES, axa_trip, detection, harm, outcomes

from roadpulse.replay.simulator.fleet import Fleet


def main(drivers: Path, every: int) -> None:
    paths = sorted(drivers.glob("*/*.csv"))[::every]
    for named in (True, False):
        trips = [axa_trip(path, named) for path in paths]
        clean = outcomes(trips)
        alerts = sum(len(alerts) for _, alerts in clean.values())
        print(f"{len(trips)} trips {'with' if named else 'without'} trip_id, {alerts} alerts when clean")
        for damage in DAMAGES:
            harmed = harm(damage, trips, clean)
            worst_m = max((abs(after - before) for _, before, after, _ in harmed["distance"]), default=0)
            counts = (f"{name} {len(cases)}" for name, cases in harmed.items())
            print(f"  {damage.__name__:32}", *counts, f"worst {worst_m:.0f} m", flush=True)
    sources = {"positions": (False, 0), "with speed and heading": (True, 0), "with accelerometer": (True, 8)}
    for name, (gps_speed, channels) in sources.items():
        fleet = Fleet(
            40 if channels else 100, 30, seed=7, gps_speed=gps_speed, channels=channels, packed=True
        )
        print("simulated, {}: {} events, precision {:.3f}, recall {:.3f}".format(name, *detection(fleet)))


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]) if sys.argv[2:] else 1)
