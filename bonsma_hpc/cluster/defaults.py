"""Times and intervals that several processes share. `--help` loads this, so it stays light."""

CHECKPOINT_STEPS = 2000
POLL_SECONDS = 0.02
STOP_SIGNALS = ("SIGINT", "SIGTERM", "SIGUSR1")
