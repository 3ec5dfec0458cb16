"""One module a tab. Each has `build`, which lays the tab out and wires it up."""
