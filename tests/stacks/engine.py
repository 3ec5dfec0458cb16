"""A scripted model behind vLLM's chat API, on loopback. Its tokens are bytes."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def spelt(message):
    calls = [call["function"] for call in message.get("tool_calls") or ()]
    return (
        (message.get("content") or "") + "".join(c["name"] + c["arguments"] for c in calls) + "\n"
    )


def completion(request, calls):
    """The next of `calls`, each a tool and its arguments. None stands for a failure."""
    messages = request["messages"]
    turn = sum(message["role"] == "assistant" for message in messages)
    if calls[turn] is None:
        return None
    function = {"name": calls[turn][0], "arguments": json.dumps(calls[turn][1])}
    call = {"id": f"call{turn}", "type": "function", "function": function}
    reply = {"role": "assistant", "content": None, "tool_calls": [call]}
    prompt = "".join(f"{message['role']}:{spelt(message)}" for message in messages) + "assistant:"
    tokens = list(spelt(reply).encode())
    logprobs = {"content": [{"token": f"token_id:{token}", "logprob": -0.5} for token in tokens]}
    choice = {"index": 0, "message": reply, "finish_reason": "tool_calls"}
    return {
        "id": "scripted",
        "object": "chat.completion",
        "created": 0,
        "model": request["model"],
        "prompt_token_ids": list(prompt.encode()),
        "choices": [choice | {"token_ids": tokens, "logprobs": logprobs}],
    }


@contextmanager
def engine(calls):
    """Gives a server with a `url`, and the `requests` that it has had."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            server.requests.append(request)
            reply = completion(request, calls)
            body = json.dumps(reply or {"error": {"message": "Out of memory."}}).encode()
            self.send_response(200 if reply else 500)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.url, server.requests = f"http://127.0.0.1:{server.server_port}/v1", []
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
