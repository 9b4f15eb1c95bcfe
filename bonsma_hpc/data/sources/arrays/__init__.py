"""Readers of files that hold frames, already cut."""
