"""JSON logs on standard error, for the commands that run as services."""

import logging

REPEAT_S = 10


class _JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        import orjson

        line = {
            "ts_ms": round(record.created * 1000),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": record.getMessage(),
        }
        if record.exc_info:
            line["error"] = self.formatException(record.exc_info)
        return orjson.dumps(line).decode()


class _Throttle(logging.Filter):
    """aiokafka reports every retry: a hundred lines a second while a broker is away."""

    def __init__(self) -> None:
        self._shown_s: dict[tuple[str, int], float] = {}

    def filter(self, record: logging.LogRecord) -> bool:
        place = (record.pathname, record.lineno)
        if record.name.startswith("aiokafka") and record.created - self._shown_s.get(place, 0) < REPEAT_S:
            return False
        self._shown_s[place] = record.created
        return True


def log_as_json() -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_JsonFormatter())
    handler.addFilter(_Throttle())
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.getLogger("roadpulse").setLevel(logging.INFO)
    logging.getLogger("aiokafka").setLevel(logging.ERROR)
    logging.captureWarnings(True)
