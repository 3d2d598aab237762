"""A statistical spam filter for Postfix."""

__version__ = "0.1.0.dev0"
