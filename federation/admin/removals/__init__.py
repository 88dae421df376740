"""Approving or cancelling held removals, and draining a member."""
