"""Message types, units, codecs and settings."""
