"""From observations to labels and weights. docs/learning.md has the rules in words."""
