"""The host in a vehicle: state and results in a local folder, and Kafka only when it can be reached."""
