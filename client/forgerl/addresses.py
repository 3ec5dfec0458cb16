"""Server addresses as they may be printed or stored."""

import re

HIDDEN = "***"
# To the last `@`, since people write passwords without escaping them.
_LOGIN = re.compile(r"^(\w+://)?.*@", re.DOTALL)
_QUERY = re.compile(r"\?.+", re.DOTALL)


def without_secrets(url: str) -> str:
    """With `***` for the user, the password and the query, any of which may be a key."""
    return _QUERY.sub(f"?{HIDDEN}", _LOGIN.sub(rf"\1{HIDDEN}@", url))
