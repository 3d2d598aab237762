"""What `spamd check` tries out, one module a topic."""
