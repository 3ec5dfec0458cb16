import asyncio
import random
from contextlib import suppress


class LossyProxy:
    """Passes requests to the server of the moment, and cuts the line on some replies."""

    def __init__(self, loss):
        self.port, self.dropped, self._loss, self._luck = 0, 0, loss, random.Random(0)

    async def __call__(self, client_reader, client_writer):
        async def pump(reader, writer, loss):
            with suppress(OSError):
                while data := await reader.read(2**20):
                    if self._luck.random() < loss:
                        self.dropped += 1
                        break
                    writer.write(data)
            writer.close()

        with suppress(OSError, asyncio.CancelledError):
            reader, writer = await asyncio.open_connection("127.0.0.1", self.port)
            await asyncio.gather(
                pump(client_reader, writer, 0), pump(reader, client_writer, self._loss)
            )
        client_writer.close()
