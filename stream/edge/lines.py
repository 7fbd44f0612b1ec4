"""Lines from standard input and from gpsd, whichever has some."""

import logging
import os
import select
import socket
import time

from ...telemetry.messages import MAX_MESSAGE_BYTES

log = logging.getLogger(__name__)

READ_BYTES = 2**16
GATHER_S = 0.1  # the engine costs by the batch, so a fast source is read no more often than this
WAIT_S = 0.5
RECONNECT_S = 1.0
WATCH = b'?WATCH={"enable":true,"json":true};\n'


class Lines:
    """It ends with the file, unless there is a gpsd: that may come and go."""

    def __init__(self, file: int, gpsd: tuple[str, int] | None) -> None:
        self._partial, self._address = {file: b""}, gpsd
        self._gpsd: socket.socket | None = None
        self._read_at_s = self._connect_at_s = 0.0
        self._complained = False

    @property
    def ended(self) -> bool:
        return not self._partial and not self._address

    def read(self) -> list[bytes]:
        """Wait for a moment, and return the whole lines that have come."""
        if self._address and not self._gpsd and time.monotonic() >= self._connect_at_s:
            self._connect(self._address)
        time.sleep(max(self._read_at_s - time.monotonic(), 0))
        lines, backlog = [], False
        for source in select.select(list(self._partial), [], [], WAIT_S)[0]:
            try:
                data = os.read(source, READ_BYTES)
            except BlockingIOError:
                continue
            except OSError:  # a receiver pulled out, or a connection reset
                data = b""
            *whole, rest = (self._partial.pop(source) + data).split(b"\n")
            lines += whole
            backlog |= len(data) > READ_BYTES // 2 or os.isatty(source)  # a terminal gives a line at a time
            if data:
                self._partial[source] = rest[: MAX_MESSAGE_BYTES + 1]
            elif self._gpsd and source == self._gpsd.fileno():
                self._gpsd = self._gpsd.close()
            else:
                lines.append(rest)
        self._read_at_s = 0 if backlog else time.monotonic() + GATHER_S
        return lines

    def _connect(self, address: tuple[str, int]) -> None:
        try:
            gpsd = socket.create_connection(address, WAIT_S)
            gpsd.sendall(WATCH)
        except OSError as error:
            if not self._complained:
                log.warning("waiting for gpsd at %s:%d: %s", *address, error)
            self._complained = True
        else:
            log.info("reading gpsd at %s:%d", *address)
            self._gpsd, self._partial[gpsd.fileno()], self._complained = gpsd, b"", False
        self._connect_at_s = time.monotonic() + RECONNECT_S
