"""Damage real AXA trips in every known way, and find harsh events on the simulator.

python benchmarks/dirty_data.py AXA_DRIVERS [EVERY_NTH_TRIP]
"""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from damage import DAMAGES, axa_trip, detection, harm, outcomes

from roadpulse.replay.simulator.fleet import Fleet

SEED = 2027  # the tests use another
SOURCES = {"positions": (False, 0), "with speed and heading": (True, 0), "with accelerometer": (True, 8)}


def real(paths: list[Path], named: bool) -> None:
    trips = [axa_trip(path, named) for path in paths]
    clean = outcomes(trips)
    alerts = sum(len(alerts) for _, alerts in clean.values())
    long = sum(distance_m > 2000 for distance_m, _ in clean.values())
    print(f"{len(trips)} trips {'with' if named else 'without'} trip_id, {long} over 2 km, {alerts} alerts")
    for damage in DAMAGES:
        harmed = harm(damage, trips, clean)
        long = sum(before_m > 2000 for _, before_m, _, _ in harmed["distance"])
        worst_m = max((abs(after - before) for _, before, after, _ in harmed["distance"]), default=0)
        counts = (f"{name} {len(cases)}" for name, cases in harmed.items())
        print(f"  {damage.__name__:32}", *counts, f"(over 2 km: {long}, worst {worst_m:.0f} m)", flush=True)


def simulated(noise_m: float) -> None:
    for name, (speed, channels) in SOURCES.items():
        fleet = Fleet(100, 30, SEED, gps_speed=speed, gps_noise_m=noise_m, channels=channels, packed=True)
        events, precision, recall = detection(fleet)
        print(f"simulated, {noise_m} m, {name}: {events} events, {precision=:.3f}, {recall=:.3f}", flush=True)


if __name__ == "__main__":
    for noise_m in (2, 5, 10):
        simulated(noise_m)
    for named in (True, False):
        real(sorted(Path(sys.argv[1]).glob("*/*.csv"))[:: int(sys.argv[2]) if sys.argv[2:] else 1], named)
