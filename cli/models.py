"""`roadpulse models`: what is in service, in a folder or on Kafka."""

from collections.abc import Callable
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from ..telemetry.errors import RoadpulseError
from .options import Broker, Config
from .printing import printable

if TYPE_CHECKING:
    from ..models.folder import ModelFolder, Pointer

app = typer.Typer(help="List, publish and roll back models.", no_args_is_help=True)

Folder = Annotated[
    Path | None, Option("--models", metavar="DIR", help="A folder of models, instead of Kafka.")
]


@app.command("list")
def list_(
    name: Annotated[str, Argument(help="Only the models whose name starts so.")] = "",
    models: Folder = None,
    broker: Broker = None,
    config: Config = None,
) -> None:
    """Show each model's version in service, its metrics, and the versions kept."""

    def show(folder: "ModelFolder") -> None:
        pointers = sorted((p for p in folder.pointers() if p.name.startswith(name)), key=lambda p: p.name)
        for pointer in pointers:
            metrics = folder.load(pointer.name).metrics
            changed = f"{datetime.fromtimestamp(pointer.changed_ms / 1000, UTC):%Y-%m-%d %H:%M}Z"
            figures = " ".join(f"{key}={value:.4g}" for key, value in metrics.items() if value is not None)
            others = [version for version in pointer.versions if version != pointer.current]
            line = f"{pointer.name:24}  {pointer.current}  {changed}  {figures}"
            print(printable(f"{line}  also: {' '.join(others)}" if others else line))
        if not pointers:
            print("No models.")

    _with_models(models, broker, config, show)


@app.command()
def publish(
    source: Annotated[Path, Argument(metavar="DIR", help="The folder whose current models to publish.")],
    models: Annotated[
        Path | None, Option("--models", metavar="DIR", help="Publish to this folder, instead of Kafka.")
    ] = None,
    broker: Broker = None,
    config: Config = None,
) -> None:
    """Check a folder's models and put them in service."""
    from ..models.folder import ModelFolder
    from ..models.service import open_model
    from ..stream.kafka.model_topic import publish_folder
    from ..telemetry.settings import load_settings

    folder = ModelFolder(source)
    if not (names := [pointer.name for pointer in folder.pointers()]):
        raise RoadpulseError(f"{source} holds no models")
    if models:
        for name in names:
            open_model(folder.load(name))
        published = [ModelFolder(models).publish(folder.load(name)) for name in names]
    else:
        published = publish_folder(load_settings(config, broker=broker), source)
    print(f"Published {len(published)} of {len(names)} models; any others were in service already.")


@app.command()
def rollback(
    name: Annotated[str, Argument(help="Such as drowsiness, or signature/DRIVER.")],
    to: Annotated[str | None, Option(metavar="VERSION", help="[default: the version before]")] = None,
    models: Folder = None,
    broker: Broker = None,
    config: Config = None,
) -> None:
    """Put an earlier version of a model back in service."""

    def roll_back(folder: "ModelFolder") -> "Pointer":
        if (pointer := folder.pointer(name)) is None:
            raise RoadpulseError(f"there is no model named {name!r}")
        return pointer.rolled_back(to)

    if pointer := _with_models(models, broker, config, roll_back):
        print(f"{name} is now at {pointer.current}.")


def _with_models(
    path: Path | None,
    broker: str | None,
    config: Path | None,
    act: Callable[["ModelFolder"], "Pointer | None"],
) -> "Pointer | None":
    """Act on a folder, or on a mirror of the topic, and store the pointer that the action returns."""
    from ..models.folder import ModelFolder

    if path:
        if not path.is_dir():
            raise RoadpulseError(f"--models: {path} is not a folder")
        if pointer := act(ModelFolder(path)):
            ModelFolder(path).point(pointer)
        return pointer

    import asyncio

    from ..stream.kafka.model_topic import mirrored, pointer_record, send_records
    from ..telemetry.settings import load_settings

    async def on_kafka() -> "Pointer | None":
        async with mirrored(settings := load_settings(config, broker=broker)) as mirror:
            if pointer := act(mirror.folder):
                await send_records(settings, [pointer_record(pointer)])
            return pointer

    return asyncio.run(on_kafka())
