"""What decides a run's answer, and the options of a job."""
