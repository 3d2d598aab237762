"""The host around spamd: what `init` finds there, and what `check` tries out."""
