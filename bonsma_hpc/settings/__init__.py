"""What decides a run's answer."""
