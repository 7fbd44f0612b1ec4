"""Training and evaluating the drowsiness model, and the study of simpler methods beside it."""
