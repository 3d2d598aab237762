"""From events to labels and weights. docs/labels.md has the rules in words."""
