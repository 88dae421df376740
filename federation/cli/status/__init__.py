"""How `federation status` reads."""
