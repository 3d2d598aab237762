"""The supervisor, its workers and their listeners."""
