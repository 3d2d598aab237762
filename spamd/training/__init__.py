"""Folders to labelled samples to a published model."""
