"""From the send of the sample that decides an alert to that alert's receipt, with a fleet in real time."""

import asyncio
import gc
import time
from collections import defaultdict
from itertools import islice
from typing import Any

import numpy as np
import orjson
import polars as pl

from .contenders import EVERYTHING, Bench, started
from .feed import Feed, batched, placed
from .fleet import Fleet
from .throughput import warm_up
from .topics import Topics, own_topics

# The fleet's past is loaded first, so that trips are old enough for signatures and drowsiness alerts.
GPS_PAST_S, SENSORS_PAST_S = 70, 30
SETTLE_S = 2  # of real time, whose alerts are not counted
LAST_ALERT_S = 2

Ticks = dict[int, list[tuple[str, int, bytes, bytes]]]


async def measure_latency(bench: Bench, name: str, fleet: Fleet, seconds: int) -> dict[str, Any]:
    feed, stop = Feed(fleet, "gps"), GPS_PAST_S + SETTLE_S + seconds
    first = GPS_PAST_S - SENSORS_PAST_S
    tables = {"gps": pl.concat(islice(fleet.seconds("gps"), stop))}
    tables["sensors"] = pl.concat(islice(fleet.seconds("sensors"), first, stop))
    if name == EVERYTHING:
        tables["feedback"] = pl.concat(map(fleet.feedback, range(first, stop)))
    live_ms, past, ticks = fleet.start_ms + 1000 * GPS_PAST_S, [], Ticks()
    for topic, table in reversed(tables.items()):
        past += batched(topic, table.filter(pl.col("ts_ms") < live_ms))
        for ts_ms, key, value, partition in placed(
            topic, table.filter(pl.col("ts_ms") >= live_ms)
        ).iter_rows():
            ticks.setdefault(ts_ms, []).append((topic, partition, key, value))

    received: list[tuple[float, bytes]] = []
    async with own_topics(bench.broker, "alerts") as topics, started(bench, name, topics, feed) as running:
        await warm_up(topics, running, feed, past)
        gc.freeze()  # a collection here would be counted as the worker's delay
        cpu_s, sending = running.cpu_s(), asyncio.ensure_future(_send_in_real_time(topics, ticks))
        while not sending.done():
            running.check()
            records = await topics.receive(100)
            received += [(time.monotonic(), record.value) for record in records]
        (sent_s, behind_s), cpu_s = sending.result(), running.cpu_s() - cpu_s
        gc.unfreeze()
        late = len(await topics.receive_rest())

    delays_ms = defaultdict(list)
    for at_s, value in received:
        alert = orjson.loads(value)
        if alert["ts_ms"] >= live_ms + 1000 * SETTLE_S:
            source, key = "sensors" if alert["kind"] == "drowsiness" else "gps", alert["vehicle_id"].encode()
            deciding_ms = next(
                ts_ms
                for ts_ms in range(alert["ts_ms"], alert["ts_ms"] + 1000)
                if any(message[0] == source and message[2] == key for message in ticks.get(ts_ms, ()))
            )
            for group in ("all", source):
                delays_ms[group].append(1000 * (at_s - sent_s[deciding_ms]))
    return {
        "contender": name,
        "vehicles": len(fleet.ids),
        "worker_cores": cpu_s / (SETTLE_S + seconds),
        "sender_most_behind_ms": 1000 * behind_s,
        "alerts_after_the_end": late,
        "alerts": {source: _summary(delays) for source, delays in sorted(delays_ms.items())},
    }


async def _send_in_real_time(topics: Topics, ticks: Ticks) -> tuple[dict[int, float], float]:
    """Return when each `ts_ms` began to be sent, and the furthest that sending fell behind its schedule."""
    sent_s, behind_s, epoch_s = {}, 0.0, time.monotonic() - min(ticks) / 1000
    for ts_ms in sorted(ticks):
        await asyncio.sleep(max(epoch_s + ts_ms / 1000 - time.monotonic(), 0))
        sent_s[ts_ms] = time.monotonic()
        behind_s = max(behind_s, sent_s[ts_ms] - epoch_s - ts_ms / 1000)
        for topic, partition, key, value in ticks[ts_ms]:
            await topics.producer.send(topics.settings.prefix + topic, value, key, partition)
    await asyncio.sleep(LAST_ALERT_S)
    return sent_s, behind_s


def _summary(delays_ms: list[float]) -> dict[str, float]:
    p50, p99, most = np.percentile(delays_ms, [50, 99, 100]).tolist()
    return {"count": len(delays_ms), "p50_ms": p50, "p99_ms": p99, "max_ms": most}
