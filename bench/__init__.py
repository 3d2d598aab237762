"""Measures spamd beside bogofilter and rspamd. docs/benchmarks.md gives the method."""
