"""Attributes and dated scores that come from outside, such as a trial's arms and a clinic's ratings."""
