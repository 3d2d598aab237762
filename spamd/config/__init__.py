"""The settings, and the YAML file that changes them."""
