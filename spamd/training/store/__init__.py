"""The samples and all that is known of them, in SQLite. docs/formats.md describes the tables."""
