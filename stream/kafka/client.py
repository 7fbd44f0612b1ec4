"""Connections to Kafka, with the same TLS and SASL settings for every command."""

import asyncio
import functools
import ssl
from collections.abc import AsyncIterator, Iterable, Sequence
from contextlib import asynccontextmanager, suppress
from typing import Any, TypeVar

from aiokafka import AIOKafkaConsumer, AIOKafkaProducer
from aiokafka.errors import KafkaConnectionError, KafkaError
from aiokafka.partitioner import murmur2

from ...telemetry.errors import RoadpulseError
from ...telemetry.settings import Settings

PIECE_BYTES = 900_000  # what fits in a record under Kafka's default limit
CONNECT_S = 15

Headers = Sequence[tuple[str, bytes]]
Record = tuple[bytes | None, bytes | memoryview | None]  # key and value
Client = TypeVar("Client", bound=Any)


def connection(settings: Settings) -> dict[str, Any]:
    """The arguments that every aiokafka client takes."""
    options: dict[str, Any] = {"bootstrap_servers": settings.broker.split(","), "client_id": "roadpulse"}
    tls = settings.tls or bool(settings.tls_ca_file or settings.tls_cert_file)
    if tls:
        try:
            options["ssl_context"] = context = ssl.create_default_context(cafile=settings.tls_ca_file)
            if settings.tls_cert_file:
                context.load_cert_chain(settings.tls_cert_file, settings.tls_key_file)
        except OSError as error:
            raise RoadpulseError(
                f"cannot read `tls_ca_file`, `tls_cert_file` or `tls_key_file`: {error}"
            ) from None
    if settings.sasl_password is None:
        return options | {"security_protocol": "SSL" if tls else "PLAINTEXT"}
    if not tls and settings.sasl_mechanism == "PLAIN":
        raise RoadpulseError("SASL PLAIN without TLS would send the password in the clear: set `tls`")
    return options | {
        "security_protocol": "SASL_SSL" if tls else "SASL_PLAINTEXT",
        "sasl_mechanism": settings.sasl_mechanism,
        "sasl_plain_username": settings.sasl_username,
        "sasl_plain_password": settings.sasl_password.text,
    }


def new_consumer(settings: Settings, committed: bool = True, **options: Any) -> AIOKafkaConsumer:
    return AIOKafkaConsumer(
        **connection(settings),
        **{"fetch_max_wait_ms": 100, "max_partition_fetch_bytes": 8 * 2**20, "auto_offset_reset": "earliest"}
        | options,
        isolation_level="read_committed" if committed else "read_uncommitted",
        enable_auto_commit=False,
    )


def new_producer(settings: Settings, **options: Any) -> AIOKafkaProducer:
    return AIOKafkaProducer(
        **connection(settings), enable_idempotence=True, max_batch_size=PIECE_BYTES, **options
    )


@asynccontextmanager
async def connected(client: Client, settings: Settings) -> AsyncIterator[Client]:
    """Start a client and stop it again. Kafka's errors, inside too, become one line."""
    try:
        await asyncio.wait_for(client.start(), CONNECT_S)
        yield client
    except (KafkaError, TimeoutError, ValueError) as error:
        cause = "no answer" if isinstance(error, KafkaConnectionError | TimeoutError) else error
        hint = (
            "" if _is_bootstrapped(client) else "; is it running, and do `tls` and the SASL settings fit it?"
        )
        raise RoadpulseError(f"Kafka at {settings.broker}: {cause}{hint}") from error
    finally:
        await stop(client)


async def stop(client: Any) -> None:
    """Stop a client, without waiting for a broker that may be gone."""
    with suppress(KafkaError, TimeoutError):
        await asyncio.wait_for(client.stop() if hasattr(client, "stop") else client.close(), 2)
    if isinstance(client, AIOKafkaProducer):  # one that could not flush has left these running
        if sender := client._sender.sender_task:
            sender.cancel()
        await client.client.close()


def _is_bootstrapped(client: Any) -> bool:
    return bool((getattr(client, "client", None) or client._client).cluster.brokers())


async def send_all(
    producer: AIOKafkaProducer,
    topic: str,
    partition: int,
    records: Iterable[Record],
    headers: Headers = (),
    timestamp_ms: int | None = None,
) -> list[asyncio.Future]:
    """Send whole batches, ten times quicker than single records. Returns the acknowledgements to await."""
    acks, batch, headers = [], producer.create_batch(), list(headers)
    for key, value in records:
        while batch.append(timestamp=timestamp_ms, key=key, value=value, headers=headers) is None:
            acks.append(await producer.send_batch(batch, topic, partition=partition))
            batch = producer.create_batch()
    if batch.record_count():
        acks.append(await producer.send_batch(batch, topic, partition=partition))
    return acks


def pieces(data: bytes | bytearray) -> list[memoryview]:
    return [memoryview(data)[at : at + PIECE_BYTES] for at in range(0, len(data), PIECE_BYTES)]


@functools.lru_cache(maxsize=2**17)
def partition_of(key: bytes, partitions: int) -> int:
    """As Java's and aiokafka's default partitioner, and librdkafka's `murmur2_random`."""
    return (murmur2(key) & 0x7FFFFFFF) % partitions
