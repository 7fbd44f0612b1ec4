"""The core job on other frameworks. They have their own environment, and import nothing of roadpulse."""
