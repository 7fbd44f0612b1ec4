"""roadpulse beside its peers, on Apache Kafka. The method is in README.md."""
