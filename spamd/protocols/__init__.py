"""Wire formats. They carry bytes in and a `Verdict` out, and decide nothing."""
