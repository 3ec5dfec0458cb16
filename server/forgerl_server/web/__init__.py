"""The playground at `/web`. `gateway` and `sign_in` load no Gradio; `page` and `tabs` do."""

PREFIX = "/web"
FRONT_DOORS = (PREFIX, f"{PREFIX}/")


def covers(path: str) -> bool:
    return path == PREFIX or path.startswith(f"{PREFIX}/")
