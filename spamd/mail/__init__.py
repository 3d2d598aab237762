"""Bytes to `Mail`, in three steps: canonical form, outline, decoded text."""
