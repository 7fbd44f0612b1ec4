"""A value over a threshold, as one episode that starts, may escalate, and ends."""

import numpy as np

from .kernel import Record, part, record

NOTHING, START, ESCALATE, END = range(4)
PHASES = ("", "start", "escalate", "end")

# An episode starts after `hold_ms` at `start` or more. It ends after `release_ms` below `release`.
RULE = record(start="f8", severe="f8", release="f8", hold_ms="i8", release_ms="i8")
EPISODE = record(start_ms="i8", high_ms="i8", peak="f8", pending="?", active="?", severe="?")


@part
def advance(episode: Record, rule: Record, ts_ms: int, value: float) -> int:
    """Take the next value and return the phase that it brings. NaN starts nothing and ends nothing."""
    if not episode.active:
        if not value >= (rule.release if episode.pending else rule.start):
            episode.pending = False
            return NOTHING
        if not episode.pending:
            episode.pending, episode.start_ms, episode.peak = True, ts_ms, value
        episode.peak = max(episode.peak, value)
        if ts_ms - episode.start_ms < rule.hold_ms or value < rule.start:
            return NOTHING
        episode.active, episode.pending, episode.high_ms = True, False, ts_ms
        episode.severe = value >= rule.severe
        return START
    if value >= rule.release:
        episode.high_ms, episode.peak = ts_ms, max(episode.peak, value)
        if value >= rule.severe and not episode.severe:
            episode.severe = True
            return ESCALATE
    elif not np.isnan(value) and ts_ms - episode.high_ms >= rule.release_ms:
        return finish(episode)
    return NOTHING


@part
def finish(episode: Record) -> int:
    """End an episode whose signal has ended."""
    was_active, episode.active, episode.pending = episode.active, False, False
    return END if was_active else NOTHING
