"""Pages, figures and tables made from what a run has stored."""
