"""Where mail comes from: paths, Maildirs, mboxes and IMAP. Nothing here writes to them."""
