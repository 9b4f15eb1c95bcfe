"""Modulators and channels: the field set and the paper's sets."""
