"""What every environment is made of. Read `environment.py` first."""
