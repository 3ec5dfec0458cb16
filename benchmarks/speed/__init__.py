"""ForgeRL beside OpenEnv's stock server and bare FastAPI, in one run: `make bench`."""
