"""What the manager is shown in each view."""
