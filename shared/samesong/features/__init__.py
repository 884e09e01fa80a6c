"""Turns audio into descriptors. Frames are (time, bins), and pitch class 0 is C."""
