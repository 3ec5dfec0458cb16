"""The episodes that a server holds, and the requests that act on them."""
