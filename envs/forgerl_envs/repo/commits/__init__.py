"""Makes tasks of real changes: the commits of a Git history, or rows in SWE-bench's layout."""
