"""Results to show on the dashboard."""

import msgspec

from roadpulse.telemetry.results import PUBLIC_TOPICS, Alert, Alertness, Reject, Results, Score, Trip

T0 = 1_700_000_040_000
MARKUP = "<script>window.broken=1</script><img src=x onerror=window.broken=1>${window.broken=1}`{{7*7}}"


def _ids(vehicle, second, trip="t1", driver=None, models=None):
    names = {"vehicle_id": vehicle, "driver_id": driver or f"of {vehicle}", "trip_id": trip}
    return names | {"schema": 1, "ts_ms": T0 + 1000 * second, "models": models or {}}


def score(vehicle="car", second=10, trip="t1", driver=None, models=None, **fields):
    usual = {"safety_score": 90.0, "factors": {"harsh_brake": 10.0}, "p_driver": 0.8, "final": False}
    usual |= {"distance_m": 15.0 * second, "recent": {"mean_speed_mps": 15.0}}
    usual |= {"lat": 48 + second / 1e4, "lon": 11.0}
    blank = dict.fromkeys(("driver_score", "p_negative_rating", "loss_cost", "x_m", "y_m"))
    return Score(
        f"{vehicle}/{trip}/{second}", **_ids(vehicle, second, trip, driver, models), **blank | usual | fields
    )


def alert(vehicle="car", kind="drowsiness", start=20, phase="start", second=None, trip="t1", **fields):
    usual = {"severity": "warning", "value": 0.9, "threshold": 0.8, "stale": False, "x_m": None, "y_m": None}
    usual |= {
        "kind": kind,
        "phase": phase,
        "start_ms": T0 + 1000 * start,
        "lat": 48 + start / 1e4,
        "lon": 11.0,
    }
    ids = _ids(vehicle, start + 5 if second is None else second, trip)
    return Alert(f"{vehicle}/{kind}/{start}/{phase}", **ids, **usual | fields)


def alertness(vehicle="car", second=1, p_drowsy=0.5, trip="t1"):
    return Alertness(f"{vehicle}/{second}", **_ids(vehicle, second, trip), p_drowsy=p_drowsy, state="alert")


def trip(vehicle="car", name="t1", revision=0, driver=None, **fields):
    usual = {
        "start_ms": T0,
        "end_ms": T0 + 600_000,
        "duration_s": 600.0,
        "events": {},
        "vehicle_class": "car",
    }
    usual |= {"distance_m": 1000.0, "safety_score": 90.0, "revision": revision}
    return Trip(f"{vehicle}/{name}/{revision}", **_ids(vehicle, 600, name, driver) | usual | fields)


def reject(vehicle="car", reason="malformed", detail="not JSON"):
    return Reject("1", **_ids(vehicle, 0), reason=reason, detail=detail, source="message 1", input="{")


def append(folder, **records):
    """As a replay writes its output folder."""
    results = Results(**records)
    for topic in PUBLIC_TOPICS:
        with (folder / f"{topic}.jsonl").open("ab") as file:
            file.write(msgspec.json.Encoder().encode_lines(getattr(results, topic)))


def tooltip(region):
    """The text of a bar chart's tooltip. The pointer keeps moving until the chart has been laid out."""
    return region.locator("canvas").evaluate("""async canvas => {
        const chart = canvas.closest("[_echarts_instance_]");
        for (let tries = 0; tries < 600 && !chart.textContent; tries++) {
            const box = canvas.getBoundingClientRect();
            const at = { clientX: box.right - 40, clientY: box.top + box.height / 3, bubbles: true };
            canvas.dispatchEvent(new MouseEvent("mousemove", at));
            await new Promise(done => setTimeout(done, 100));
        }
        return chart.textContent;
    }""")
