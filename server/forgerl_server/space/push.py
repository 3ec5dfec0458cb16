"""Uploads a Space's folder to the Hugging Face Hub."""

from pathlib import Path

import httpx
import httpx2
from huggingface_hub import HfApi, get_token
from huggingface_hub.errors import HfHubHTTPError
from huggingface_hub.utils import validate_repo_id  # type: ignore[attr-defined]

from forgerl_envs.core.errors import Outage, RequestError, quoted

_NEVER_SENT = (
    *(".*", "*/.*", "*.pyc", "*.sqlite3*", "*.jsonl"),
    *("runs/*", "outputs/*", "build/*", "dist/*", "venv/*"),
)
"""What working in an exported folder leaves there: keys, caches, curricula, records and runs."""
_REPLACED = ["cli/*", "client/*", "envs/*", "server/*", "training/*"]
"""In these folders the Space loses what the upload lacks, so that no old module lingers."""
_LOG_IN = "Run `hf auth login`, or set HF_TOKEN, with a token that may write."


def push(repo: str, folder: Path, private: bool = False) -> str:
    """Create the Space if there is none, commit the folder to it, and return its address."""
    api = HfApi()
    repo = repo.strip().removeprefix(f"{api.endpoint}/spaces/").rstrip("/")
    try:
        validate_repo_id(repo)
    except ValueError:
        message = f"{quoted(repo)} cannot name a Space. Write OWNER/NAME."
        raise RequestError("invalid_repo", message) from None
    if not all((folder / name).is_file() for name in ("Dockerfile", "README.md", "client.py")):
        message = f"{folder} is not a Space's folder. `forgerl space export` writes one."
        raise RequestError("not_a_space", message)
    if get_token() is None:
        raise RequestError("not_logged_in", f"You are not logged in to Hugging Face. {_LOG_IN}")
    try:
        space = api.create_repo(
            repo, repo_type="space", space_sdk="docker", private=private or None, exist_ok=True
        )
        if private and not api.space_info(space.repo_id).private:
            message = f"{space.repo_id} exists and is public. Make it private, or drop --private."
            raise RequestError("space_is_public", message)
        api.upload_folder(
            repo_id=space.repo_id,
            repo_type="space",
            folder_path=folder,
            ignore_patterns=list(_NEVER_SENT),
            delete_patterns=_REPLACED,
            commit_message="Deploy ForgeRL",
        )
    except HfHubHTTPError as error:
        status = error.response.status_code
        advice = _LOG_IN if status in (401, 403) else ""
        message = (
            f"The Hub answered {status}: {error.server_message or 'no reason given'}. {advice}"
        )
        raise RequestError("hub_refused", message) from None
    except (httpx.TransportError, httpx2.TransportError) as error:  # From huggingface-hub 1 and 2.
        raise Outage("hub_unreachable", f"No answer from {api.endpoint} ({error}).") from None
    except ValueError as error:  # The Hub's verdict on the front matter.
        raise RequestError("hub_refused", str(error)) from None
    return str(space)
