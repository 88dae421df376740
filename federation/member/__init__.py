"""One member's side: it takes assignments, acts on copies, and returns reports."""
