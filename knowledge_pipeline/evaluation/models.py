"""A language model that calls tools, behind Ollama's API or OpenAI's."""

import json
import os
import re
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from http import HTTPStatus
from typing import Any

import httpx
import ollama

from knowledge_pipeline.errors import ErrorKind, KnowledgeError

Message = dict[str, Any]
_MALFORMED = (AttributeError, LookupError, TypeError, ValueError)


@dataclass(frozen=True)
class ModelOptions:
    name: str
    url: str
    seconds: float = 300
    temperature: float | None = None
    context: int = 16_384  # Ollama's own default may be so small that it drops the start of a session


@dataclass(frozen=True)
class Call:
    tool: str
    arguments: object  # as the model gave them, so not always an object
    id: str = ""


@dataclass(frozen=True)
class Turn:
    message: Message  # as it is to be sent back
    text: str
    calls: list[Call]
    tokens: int | None  # read and written, if the server counts them


class ChatModel(ABC):
    key_variable: str

    def __init__(self, options: ModelOptions) -> None:
        if not re.fullmatch(r"https?://[!-~]+", options.url):
            raise KnowledgeError(ErrorKind.INVALID, "--url must be an address that starts with http:// or https://.")
        self.options = options
        self._key = os.environ.get(self.key_variable, "").strip()
        if not re.fullmatch("[!-~]*", self._key):
            raise KnowledgeError(ErrorKind.INVALID, f"{self.key_variable} holds a space or an odd character. Mend it.")
        self._server = "The server at " + re.sub(r"(?<=//).*@|\?.*", "", options.url)

    @abstractmethod
    def respond(self, messages: Sequence[Message], tools: Sequence[Message]) -> Turn: ...

    @abstractmethod
    def result(self, call: Call, text: str) -> Message: ...

    @abstractmethod
    def close(self) -> None: ...

    def _refused(self, status: int, said: object) -> KnowledgeError:
        if status in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN):  # its words may quote part of the key
            return KnowledgeError(ErrorKind.FORBIDDEN, f"{self._server} wants another key. Set {self.key_variable}.")
        words = " ".join((str(said).replace(self._key, "***") if self._key else str(said)).split())[:300].rstrip(".")
        advice = "Check --model, --url and --api." if status == HTTPStatus.NOT_FOUND else "See its log."
        advice = "Choose a model that can call tools." if "not support" in words else advice
        return KnowledgeError(ErrorKind.UNAVAILABLE, f"{self._server} answered {status}: {words}. {advice}")

    def _silent(self) -> KnowledgeError:
        message = f"{self._server} gave no answer in {self.options.seconds:g} s. Raise --timeout."
        return KnowledgeError(ErrorKind.TIMEOUT, message)

    def _unreachable(self) -> KnowledgeError:
        return KnowledgeError(ErrorKind.UNAVAILABLE, f"{self._server} does not answer. Start it, or check --url.")

    def _malformed(self) -> KnowledgeError:
        return KnowledgeError(ErrorKind.UNAVAILABLE, f"{self._server} sent no chat reply. Check --url and --api.")


class OllamaChat(ChatModel):
    key_variable = "OLLAMA_API_KEY"

    def __init__(self, options: ModelOptions) -> None:
        super().__init__(options)
        headers = {"authorization": f"Bearer {self._key}"} if self._key else None
        try:
            self._client = ollama.Client(options.url, timeout=options.seconds, headers=headers)
        except (ValueError, httpx.InvalidURL):
            raise self._unreachable() from None

    def respond(self, messages: Sequence[Message], tools: Sequence[Message]) -> Turn:
        tuning = ollama.Options(temperature=self.options.temperature, num_ctx=self.options.context)
        try:
            reply = self._client.chat(self.options.name, messages, tools=tools, options=tuning)
        except ollama.ResponseError as error:
            raise self._refused(error.status_code, error.error) from None
        except httpx.TimeoutException:
            raise self._silent() from None
        except (ConnectionError, httpx.HTTPError):
            raise self._unreachable() from None
        except _MALFORMED:
            raise self._malformed() from None
        message = reply.message
        calls = [Call(call.function.name, dict(call.function.arguments)) for call in message.tool_calls or ()]
        tokens = (reply.prompt_eval_count or 0) + (reply.eval_count or 0)
        return Turn(message.model_dump(exclude_none=True), message.content or "", calls, tokens or None)

    def result(self, call: Call, text: str) -> Message:
        return {"role": "tool", "tool_name": call.tool, "content": text}

    def close(self) -> None:
        self._client.close()  # type: ignore[no-untyped-call]


class OpenAIChat(ChatModel):
    key_variable = "OPENAI_API_KEY"

    def __init__(self, options: ModelOptions) -> None:
        super().__init__(options)
        try:
            import openai
        except ImportError:
            message = "--api openai needs the `eval` extra: pip install 'knowledge-pipeline[eval]'."
            raise KnowledgeError(ErrorKind.UNAVAILABLE, message) from None
        try:
            # The client insists on a key, which a local server ignores.
            self._client = openai.OpenAI(base_url=options.url, api_key=self._key or "none", timeout=options.seconds)
        except Exception:  # of its HTTP library, for an address that cannot be parsed
            raise self._unreachable() from None

    def respond(self, messages: Sequence[Message], tools: Sequence[Message]) -> Turn:
        import openai

        request: dict[str, Any] = {"model": self.options.name, "messages": messages, "tools": tools}
        if self.options.temperature is not None:
            request["temperature"] = self.options.temperature
        try:
            reply = self._client.chat.completions.create(**request)
            message = reply.choices[0].message
            calls = [Call(c.function.name, _parsed(c.function.arguments), c.id) for c in message.tool_calls or ()]
            tokens = int(reply.usage.total_tokens or 0) if reply.usage else 0
            # Whole, since some servers want their reasoning or its signature back.
            sent_back = {"content": "", **message.model_dump(exclude_none=True, warnings=False)}
            return Turn(sent_back, str(message.content or ""), calls, tokens or None)
        except openai.APIStatusError as error:
            said = error.body.get("message", error.body) if isinstance(error.body, dict) else error.body
            raise self._refused(error.status_code, said) from None
        except openai.APITimeoutError:
            raise self._silent() from None
        except openai.APIConnectionError:
            raise self._unreachable() from None
        except (openai.OpenAIError, *_MALFORMED):
            raise self._malformed() from None

    def result(self, call: Call, text: str) -> Message:
        return {"role": "tool", "tool_call_id": call.id, "content": text}

    def close(self) -> None:
        self._client.close()


def _parsed(arguments: object) -> object:
    try:
        return json.loads(arguments or "{}") if isinstance(arguments, str) else arguments
    except (ValueError, RecursionError):
        return arguments
