"""Generalised linear mixed models: what trip ratings and loss cost share."""
