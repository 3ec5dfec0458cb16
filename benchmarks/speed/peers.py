"""The two servers that ours is measured against. Each only echoes."""

from typing import Any

from fastapi import FastAPI, WebSocket, WebSocketDisconnect


def stock() -> Any:
    from openenv.core.env_server import Action, Environment, Observation, State, create_app

    class Say(Action):
        text: str

    class Heard(Observation):
        text: str = ""

    class Echo(Environment):
        SUPPORTS_CONCURRENT_SESSIONS = True
        steps = 0

        def reset(self, seed: Any = None, episode_id: Any = None, **_: Any) -> Heard:
            self.steps = 0
            return Heard()

        def step(self, action: Say, timeout_s: Any = None, **_: Any) -> Heard:
            self.steps += 1
            return Heard(text=action.text, reward=0.0)

        @property
        def state(self) -> State:
            return State(step_count=self.steps)

    return create_app(Echo, Say, Heard, max_concurrent_envs=128)


def bare() -> FastAPI:
    app = FastAPI()

    @app.get("/health")
    async def health() -> dict[str, str]:
        return {"status": "healthy"}

    @app.websocket("/ws")
    async def echo(socket: WebSocket) -> None:
        await socket.accept()
        try:
            while True:
                result = {"observation": (await socket.receive_json())["data"], "done": False}
                await socket.send_json({"type": "observation", "data": result})
        except WebSocketDisconnect:
            pass

    return app
