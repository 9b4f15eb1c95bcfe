"""What trials will cost in time: the dry run, estimates and the cap on GPU-hours."""
