"""A language model as a player: loading it, letting it act, and scoring what it did."""
