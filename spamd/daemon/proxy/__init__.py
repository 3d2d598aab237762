"""The SMTP proxy: a client's session, and its transactions with the next hop."""
