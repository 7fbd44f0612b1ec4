import json
import socket
import uuid

import msgspec
import pytest
from confluent_kafka import OFFSET_BEGINNING, Consumer, Producer, TopicPartition
from playwright.sync_api import expect
from showing import MARKUP, T0, alert, alertness, append, reject, score, tooltip, trip


def region(within, name):
    return within.get_by_role("region", name=name, exact=True)


def figure(within, name):
    return within.get_by_role("group", name=name, exact=True).locator(".value")


@pytest.fixture(scope="module")
def served(dashboard, tmp_path_factory):
    folder = tmp_path_factory.mktemp("out")
    with dashboard(folder) as address:
        yield folder, address


@pytest.fixture
def folder(served, page):
    """An emptied output folder, which `page` is following."""
    folder, address = served
    for file in folder.iterdir():
        file.unlink()
    page.goto(address)
    expect(region(page, "Trips")).to_contain_text("No trips.", use_inner_text=True)
    return folder


def test_an_alert_arrives_from_kafka_and_the_verdict_on_it_reaches_the_feedback_topic(dashboard, kafka, page):
    prefix, broker = f"{uuid.uuid4().hex}.", {"bootstrap.servers": kafka.address}
    with dashboard("--broker", kafka.address, ROADPULSE_PREFIX=prefix) as address:
        page.goto(address)
        expect(page.get_by_role("status")).to_have_text("Live")
        expect(region(page, "Alert feed")).to_contain_text("No alerts.")

        producer = Producer(broker)
        sent = {
            "scores": [score(second=second, models={"norms": "v7"}) for second in (10, 20, 30, 40)],
            "alertness": [alertness(second=second) for second in range(40)],
            "alerts": [alert(start=20), alert(start=20, phase="end", second=38)],
            "gps": [{"no worker": "takes this"}],
        }
        for topic, records in sent.items():
            for record in records:
                producer.produce(prefix + topic, msgspec.json.encode(record), "car")
            producer.flush()
        expect(figure(page, "Lag")).to_have_text("1")
        expect(region(page, "Models in service")).to_contain_text("v7")

        region(page, "Alert feed").get_by_text("90% likely").click()
        dialog = page.get_by_role("dialog")
        expect(figure(dialog, "Safety score")).to_have_text("90")
        expect(dialog.locator(".nicegui-echart canvas:visible")).to_have_count(4)
        dialog.get_by_role("button", name="Dismiss").click()
        expect(region(dialog, "Events")).to_contain_text("Dismissed")

        consumer = Consumer(broker | {"group.id": prefix})
        consumer.assign([TopicPartition(f"{prefix}feedback", 0, OFFSET_BEGINNING)])
        message = consumer.poll(60)
        consumer.close()
    span = {"from_ms": T0 + 20_000, "to_ms": T0 + 38_000}
    assert json.loads(message.value()) == {"kind": "drowsiness", "vehicle_id": "car", "drowsy": False} | span
    assert message.key() == b"car"


def test_names_stay_text_everywhere(folder, page):
    named = {"trip": MARKUP, "driver": MARKUP, "models": {MARKUP: MARKUP}, "factors": {MARKUP: 9.0}}
    append(
        folder,
        scores=[score(MARKUP, second, **named) for second in (10, 20)] + [score("<script>")],
        alerts=[alert(MARKUP, kind=MARKUP, start=5, trip=MARKUP)],
        rejects=[reject(MARKUP, MARKUP, MARKUP)],
    )
    for _ in ("as they arrive", "as part of the first HTML"):
        for name in ("Vehicles", "Alert feed", "Drivers", "Trips", "Models in service", "Latest rejects"):
            expect(region(page, name)).to_contain_text(MARKUP)
        expect(region(page, "Vehicles").get_by_text("<script>", exact=True)).to_be_visible()
        page.reload()
    region(page, "Alert feed").get_by_role("button").filter(has_text=MARKUP).click()
    dialog = page.get_by_role("dialog")
    expect(dialog.get_by_text(f"Trip {MARKUP}")).to_be_visible()
    assert MARKUP in tooltip(region(dialog, "What cost it points"))
    expect(page.locator("img[src=x]")).to_have_count(0)


def test_a_driver_leads_to_their_trips_and_a_verdict_is_saved_beside_a_replay(folder, page):
    on_plane = {"lat": None, "lon": None, "x_m": 100.0, "y_m": 50.0}
    append(
        folder,
        scores=[score("van", driver="ann", **on_plane), score("bus", driver="bob", **on_plane)],
        trips=[trip("van", driver="ann", safety_score=41.0)],
        alerts=[alert("van", **on_plane)],
    )
    expect(region(page, "Trips").locator("tbody tr")).to_have_count(2)
    riskiest = region(page, "Drivers").locator("tbody tr").first
    expect(riskiest).to_contain_text("ann")
    riskiest.click()
    expect(region(page, "Trips").locator("tbody tr")).to_have_count(1)
    region(page, "Trips").locator("tbody tr").click()
    expect(figure(page.get_by_role("dialog"), "Safety score")).to_have_text("41")
    page.get_by_role("dialog").get_by_role("button", name="Confirm").click()
    expect(page.get_by_text("Saved in feedback.jsonl")).to_be_visible()
    assert json.loads((folder / "feedback.jsonl").read_text())["drowsy"] is True


def test_two_thousand_vehicles_are_drawn_and_the_lists_stay_short(folder, page):
    names = [f"car-{i}" for i in range(2000)]
    scores = [score(name, lon=11 + i / 1e4) for i, name in enumerate(names)]
    append(folder, scores=scores, alerts=[alert(name, "speeding", start=0) for name in names])
    expect(region(page, "Vehicles").locator(".map")).to_have_attribute("data-dots", "2000")
    append(folder, trips=[trip(name) for name in names[:500]])
    expect(figure(page, "Driving")).to_have_text("1,500")
    assert page.locator("tr, li").count() < 200


def test_a_broker_that_is_down_is_named_on_the_page(dashboard, page):
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        broker = f"127.0.0.1:{unheard.getsockname()[1]}"
        with dashboard("--broker", broker) as address:
            page.goto(address)
            expect(page.get_by_role("status")).to_have_text("Disconnected")
            expect(page.locator(".trouble")).to_contain_text(broker)
            expect(figure(page, "Lag")).to_have_text("\N{EN DASH}")
