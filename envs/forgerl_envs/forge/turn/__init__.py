"""One step of Forge: carrying out a move, filing what it delivers, and paying."""
