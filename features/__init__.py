"""Cleaning, kinematics, events, windows and routes: arrays in, arrays out."""
