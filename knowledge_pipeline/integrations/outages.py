"""What the hook remembers of a failure between two events of a conversation. Each event is a process of its own."""

import time
import zlib
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from knowledge_pipeline.home import default_home, private_folder

SLOW_SECONDS = 3
REST_SECONDS = 60


class Outage:
    """A file that is there while memory fails. It holds the time until which memory is not asked."""

    def __init__(self, session: str) -> None:
        self._session, self._started = session, time.monotonic()

    def is_resting(self) -> bool:
        with suppress(OSError, ValueError):
            return 0 < float(self._mark.read_text()) - time.time() <= REST_SECONDS
        return False

    def is_news(self, failure: str | None) -> bool:
        """Records how the event went. A failure is told once, and again if memory has worked in between.

        One that is slow, and not the first, starts a rest. The first may only be memory starting up.
        """
        try:
            if failure:
                self._mark.touch(exist_ok=False)  # of several hooks at once, only one makes it
            else:
                self._mark.unlink(missing_ok=True)
        except FileExistsError:
            if time.monotonic() - self._started > SLOW_SECONDS:
                with suppress(OSError):
                    self._mark.write_text(str(time.time() + REST_SECONDS))
            return False
        except OSError:  # it is better told twice than never
            pass
        return bool(failure)

    @cached_property
    def _mark(self) -> Path:
        return private_folder(default_home().expanduser()) / f"{zlib.crc32(self._session.encode()):08x}.told"
