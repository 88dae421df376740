"""What is known of one object in a member, and what may be done to it."""
