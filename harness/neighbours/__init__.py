"""Starts other projects' real controllers on the lab, from a folder that the user has filled."""
