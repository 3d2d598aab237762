"""Bring what the sources hold into the store, as samples and events."""
