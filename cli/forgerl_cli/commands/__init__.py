"""One module a command. Each imports its heavy packages only when it runs."""
