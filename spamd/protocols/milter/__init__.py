"""Sendmail's milter protocol, versions 2 to 6."""
