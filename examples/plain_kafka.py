"""Send a drive and wait for its alert with confluent-kafka alone: a client needs nothing of roadpulse's."""

import json
import os
import time
from itertools import accumulate

from confluent_kafka import Consumer, KafkaException, Producer

broker = {"bootstrap.servers": os.environ.get("ROADPULSE_BROKER", "127.0.0.1:9092")}
prefix = os.environ.get("ROADPULSE_PREFIX", "roadpulse.")

# librdkafka's default partitioner differs from Java's, and a vehicle's messages belong on one partition.
producer = Producer(broker | {"partitioner": "murmur2_random", "enable.idempotence": "true"})
speeds_mps = [20] * 40 + [14, 8, 2] + [0] * 5
start_ms = time.time_ns() // 10**6 - 1000 * len(speeds_mps)
for second, north_m in enumerate(accumulate(speeds_mps)):
    fix = {"vehicle_id": "van-2", "ts_ms": start_ms + 1000 * second, "lat": 48 + north_m / 111_195, "lon": 11}
    producer.produce(f"{prefix}gps", key=b"van-2", value=json.dumps(fix).encode())
producer.flush()

consumer = Consumer(broker | {"group.id": f"{prefix}example", "auto.offset.reset": "earliest"})
consumer.subscribe([f"{prefix}alerts"])
while True:
    if message := consumer.poll(1):
        if message.error():
            raise KafkaException(message.error())
        alert = json.loads(message.value() or b"")
        if alert["vehicle_id"] == "van-2" and alert["ts_ms"] >= start_ms:
            print(alert["vehicle_id"], alert["kind"], alert["phase"], alert["value"])
            break
consumer.close()
