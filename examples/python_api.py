"""Send a drive to a running worker, and wait for its trip. The broker is ROADPULSE_BROKER."""

import time
from itertools import accumulate

from roadpulse import Client, Gps, Trip

speeds_mps = [20] * 40 + [14, 8, 2] + [0] * 5
start_ms = time.time_ns() // 10**6 - 1000 * len(speeds_mps)
fixes = [
    Gps("van-1", start_ms + 1000 * second, lat=48 + north_m / 111_195, lon=11, driver_id="ana")
    for second, north_m in enumerate(accumulate(speeds_mps))
]
fixes[-1].trip_end = True

with Client() as client:
    trips = client.subscribe(Trip)
    client.send(*fixes)
    trip = next(trip for trip in trips if trip.vehicle_id == "van-1")
    print(f"{trip.driver_id} drove {trip.distance_m:.0f} m; harsh brakes: {trip.events['harsh_brake']}")
