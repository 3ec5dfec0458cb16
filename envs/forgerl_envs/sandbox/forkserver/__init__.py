"""The fork server: a fresh interpreter that forks one confined child for each job.

It runs apart from the rest of ForgeRL and imports only the standard library. A child can read
all that its parent ever held, so jobs and results pass through as file descriptors, unread.
"""
