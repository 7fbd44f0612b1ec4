"""The engine and the learner on Apache Kafka."""
