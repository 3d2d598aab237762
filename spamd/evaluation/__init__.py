"""Replay labelled mail in time order, and measure what the filter would have done."""
