"""What the daemon and the trainer exchange through the state folder."""
