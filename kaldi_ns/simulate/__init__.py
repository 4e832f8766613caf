"""Rooms, channels and scenes, for add-noise, training and recipes."""
