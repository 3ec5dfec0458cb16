"""Stands in for vLLM 0.35, as a server and as a module. It samples from a real model, slowly.

It shares no code with the trainer's sampler, and knows the weights only from the adapter folders.
"""

import json
import socket
import struct
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from importlib.machinery import ModuleSpec
from types import SimpleNamespace

import torch
from peft import PeftModel
from transformers import AutoModelForCausalLM

UNFILTERED = {"top_p": 1, "top_k": 0, "min_p": 0, "repetition_penalty": 1}


class Engine:
    def __init__(self, model):
        self.base = AutoModelForCausalLM.from_pretrained(model, dtype=torch.float32)
        self.model, self.lock = None, threading.Lock()
        self.loaded, self.served, self.most_loaded = set(), [], 0
        self.finish, self.headers = None, []

    def load(self, name, path):
        with self.lock:
            if self.model is None:
                self.model = PeftModel.from_pretrained(self.base, path, adapter_name=name)
            else:
                self.model.load_adapter(path, adapter_name=name)
            self.loaded.add(name)
            self.most_loaded = max(self.most_loaded, len(self.loaded))

    @torch.no_grad()
    def sample(self, name, prompt, *, temperature, max_tokens, stop_token_ids, seed, **others):
        assert name in self.loaded and others == UNFILTERED | {"logprobs": 0}
        tokens, scores, generator = [], [], torch.Generator().manual_seed(seed)
        with self.lock:
            self.model.set_adapter(name)
            self.served.append(name)
            while len(tokens) < max_tokens and not set(tokens[-1:]) & set(stop_token_ids):
                logits = self.model(torch.tensor([[*prompt, *tokens]])).logits[0, -1]
                table = (logits / (temperature or 1e-6)).log_softmax(0)
                tokens.append(int(torch.multinomial(table.exp(), 1, generator=generator)))
                scores.append(float(table[tokens[-1]]))
        return tokens, scores, self.finish or ("stop" if tokens[-1] in stop_token_ids else "length")

    def answer(self, path, body):
        if path == "/v1/load_lora_adapter":
            return self.load(body["lora_name"], body["lora_path"])
        if path == "/v1/unload_lora_adapter":
            return self.loaded.remove(body["lora_name"])
        assert path == "/v1/completions" and body.pop("return_token_ids")
        tokens, scores, finish = self.sample(body.pop("model"), **body)
        logprobs = {"token_logprobs": scores}
        return {"choices": [{"token_ids": tokens, "logprobs": logprobs, "finish_reason": finish}]}


@contextmanager
def serving(engine, key=None, resets=()):
    """It does the work of the first request to each path in `resets`, and then hangs up."""
    pending = dict.fromkeys(resets, True)

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            engine.headers.append(str(self.headers))
            if key and self.headers["Authorization"] != f"Bearer {key}":
                return self.reply(401, {"error": "Unauthorized"})
            if self.path == "/v1/load_lora_adapter" and body["lora_name"] in engine.loaded:
                message = f"The lora adapter '{body['lora_name']}' has already been loaded."
                return self.reply(400, {"error": {"message": message}})
            answer = engine.answer(self.path, body)
            if not pending.pop(self.path, False):
                return self.reply(200, answer)
            linger = struct.pack("ii", 1, 0)  # With it, closing sends a reset.
            self.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, linger)
            self.rfile.close()
            return self.connection.close()

        def reply(self, status, answer):
            content = json.dumps(answer).encode() if answer else b"Success"
            self.send_response(status)
            self.send_header("Content-Type", "application/json" if answer else "text/plain")
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            self.wfile.write(content)

        def log_message(self, *_):
            pass

    class Server(ThreadingHTTPServer):
        request_queue_size = 128

    with Server(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


class LLM:
    def __init__(self, model, *, enable_lora, max_lora_rank, logprobs_mode, **_):
        assert enable_lora and max_lora_rank in (1, 8, 16, 32, 64, 128, 256, 320, 512)
        assert logprobs_mode == "processed_logprobs"
        self.engine = Engine(model)

    def generate(self, prompts, sampling_params, *, lora_request, use_tqdm):
        name = str(lora_request.lora_int_id)  # vLLM tells adapters apart by their numbers.
        if name not in self.engine.loaded:
            self.engine.load(name, lora_request.lora_path)
        results = []
        for prompt, params in zip(prompts, sampling_params, strict=True):
            tokens, scores, finish = self.engine.sample(name, prompt["prompt_token_ids"], **params)
            steps = [{t: SimpleNamespace(logprob=s)} for t, s in zip(tokens, scores, strict=True)]
            output = SimpleNamespace(token_ids=tokens, logprobs=steps, finish_reason=finish)
            results.append(SimpleNamespace(outputs=[output]))
        return results


def lora_request(lora_name, lora_int_id, lora_path):
    assert lora_int_id > 0
    return SimpleNamespace(lora_int_id=lora_int_id, lora_path=lora_path)


MODULES = {
    "vllm": SimpleNamespace(LLM=LLM, SamplingParams=dict, __spec__=ModuleSpec("vllm", None)),
    "vllm.lora.request": SimpleNamespace(LoRARequest=lora_request),
}
