"""Programs that the code judge sends into the sandbox. They use only the standard library."""
