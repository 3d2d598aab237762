"""The protocol of SpamAssassin's daemon, versions 1.0 to 1.5."""
