"""One job on a run folder, from its checks to its last trial."""
