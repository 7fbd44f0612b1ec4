"""What a whole trip, or the part of it driven so far, says about who drove it."""
