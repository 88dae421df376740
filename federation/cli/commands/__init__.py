"""One module per command: a function named like the module, or a `register(app)` that adds more.

Each command imports admin/ inside its function, so that help and completion stay quick.
"""
