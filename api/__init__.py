"""What stands behind the names that `roadpulse` exports."""
