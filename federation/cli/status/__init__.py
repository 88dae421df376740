"""The output of `federation status`."""
