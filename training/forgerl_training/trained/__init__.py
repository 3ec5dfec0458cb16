"""What is done with finished runs: merging, and measuring transfer."""
