"""The errors that name a cause a user can act on."""


class RoadpulseError(Exception):
    """A bad file, option or model. Commands print its message as one line and exit non-zero."""


class ArtifactError(RoadpulseError):
    """A model artifact that cannot be served."""


class StateError(RoadpulseError):
    """Stored state that this version, or these settings, cannot read."""


class MessageError(RoadpulseError):
    """An input message that goes to `rejects`."""

    def __init__(self, reason: str, detail: str) -> None:
        super().__init__(detail)
        self.reason = reason
