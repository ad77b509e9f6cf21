"""A real Ollama server on loopback, with MiniLM imported from Hugging Face."""

import os
import subprocess
from contextlib import suppress
from pathlib import Path

import httpx
import ollama
import psutil
from huggingface_hub import snapshot_download

from knowledge_pipeline_tests.programs import eventually, free_port, program

MODEL = "all-minilm"
_FILES = ["model.safetensors", "*.json", "vocab.txt"]


class Ollama:
    """As a context, it is running and has `MODEL`. It keeps its address and models across a restart."""

    def __init__(self, folder):
        self._program, self._folder = program("ollama"), folder
        self.url = f"http://127.0.0.1:{free_port()}"
        self._process = None

    def __enter__(self):
        source = Path(snapshot_download("sentence-transformers/all-MiniLM-L6-v2", allow_patterns=_FILES))
        self.start()
        try:
            with ollama.Client(self.url, timeout=120) as client:
                files = [file for pattern in _FILES for file in source.rglob(pattern)]
                client.create(MODEL, files={str(file.relative_to(source)): client.create_blob(file) for file in files})
        except BaseException:
            self.stop()
            raise
        return self

    def __exit__(self, *error):
        self.stop()

    def start(self):
        self._folder.mkdir(parents=True, exist_ok=True)
        settings = {"HOME": str(self._folder), "OLLAMA_HOST": self.url, "OLLAMA_NO_CLOUD": "1"}
        with (self._folder / "ollama.log").open("a") as log:
            self._process = psutil.Popen(
                [self._program, "serve"], env=os.environ | settings, stdout=log, stderr=subprocess.STDOUT
            )
        eventually(self._answers)

    def stop(self):
        """Kill it and its model runners, as a crash would."""
        if self._process:
            for process in (*self._process.children(recursive=True), self._process):
                with suppress(psutil.NoSuchProcess):
                    process.kill()
            self._process.wait()
            self._process = None

    def freeze(self):
        """It still accepts connections, but answers none."""
        self._process.suspend()

    def _answers(self):
        with suppress(httpx.TransportError):
            return httpx.get(self.url).is_success
