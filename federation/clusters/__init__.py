"""The members: credentials, identity and health."""
