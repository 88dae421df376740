"""Which members a resource goes to, and how many replicas each gets."""
