"""The only place where a `Verdict` is decided: policy, thresholds, headers and faults."""
