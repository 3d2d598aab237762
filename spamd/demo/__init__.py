"""The whole loop in a temporary folder, with example mail written for this project."""
