"""Multiply by one of these to get SI units."""

G = 9.80665
KMH = 1 / 3.6
KNOT = 1852 / 3600
MPH = 0.44704

SECOND_MS = 1000
MINUTE_MS = 60 * SECOND_MS
HOUR_MS = 60 * MINUTE_MS
DAY_MS = 24 * HOUR_MS
