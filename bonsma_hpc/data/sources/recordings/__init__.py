"""Readers of SigMF recordings and raw captures, which they cut into frames."""
