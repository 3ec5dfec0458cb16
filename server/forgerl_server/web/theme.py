"""The light or dark theme that an address asks for, on the pages that come before Gradio's."""

from starlette.requests import Request

_PARAMETER = "__theme"
_THEMES = ("light", "dark")


def color_scheme(request: Request) -> str:
    """A value for the CSS property. With both themes, the browser's setting decides."""
    theme = request.query_params.get(_PARAMETER, "")
    return theme if theme in _THEMES else " ".join(_THEMES)


def theme_query(request: Request) -> str:
    """What to add to an address so that it keeps the theme."""
    theme = color_scheme(request)
    return f"?{_PARAMETER}={theme}" if theme in _THEMES else ""
