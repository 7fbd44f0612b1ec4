"""Live alerts and scores from vehicle telemetry."""
