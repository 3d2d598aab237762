"""Bytes to `Mail`, in three steps: canonical form, outline, decoded text.

The patterns here are possessive, so that they never backtrack. A repeated group is always written
`(?>...)*+`: Debian 12's Python, 3.11.2, matches `(?:...)*+` wrongly if a round fails midway.
"""
