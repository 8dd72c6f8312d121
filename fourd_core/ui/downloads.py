"""Letting a link choose the name that its file is saved under."""

from dataclasses import dataclass

from starlette.datastructures import MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send


@dataclass
class WithoutFileNames:
    """ASGI middleware. Gradio names each file in `Content-Disposition`, which outranks a link's `download`."""

    app: ASGIApp

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_unnamed(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                if disposition := headers.get("content-disposition"):
                    headers["content-disposition"] = disposition.partition(";")[0]
            await send(message)

        await self.app(scope, receive, send_unnamed)
