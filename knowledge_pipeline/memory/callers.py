"""Who is asking, and what their persona may use."""

import getpass
import re
from dataclasses import dataclass
from functools import cached_property

from knowledge_pipeline.errors import ErrorKind, KnowledgeError
from knowledge_pipeline.settings import PersonaSettings, Settings, nearest
from knowledge_pipeline.store.queries import text_array
from knowledge_pipeline.tools import default_tools

ADMIN = "admin"
_EMAIL = re.compile(r"[^@\s\x00-\x1f\ud800-\udfff]{1,128}@[^@\s\x00-\x1f\ud800-\udfff]{1,255}")


@dataclass(frozen=True)
class Caller:
    user: str
    persona: str
    connections: tuple[str, ...]
    tools: frozenset[str]

    @property
    def is_admin(self) -> bool:
        return self.persona == ADMIN

    @cached_property
    def visibility(self) -> dict[str, object]:
        """The parameters of the SQL function `note_visible(r, :caller, :persona, :usable)`."""
        return {"caller": self.user, "persona": self.persona, "usable": text_array(self.connections)}

    def require_admin(self, action: str) -> None:
        if not self.is_admin:
            raise KnowledgeError(ErrorKind.FORBIDDEN, f"Only an admin may {action}. Ask one.")

    def within(self, connection: str | None) -> tuple[str, ...]:
        """Returns the named connection, or all that the caller may use. A forbidden one is reported as unknown."""
        if connection is None:
            return self.connections
        matches = [name for name in self.connections if name.casefold() == connection.casefold()]
        if not matches:
            known = ", ".join(self.connections) or "none"
            raise KnowledgeError(ErrorKind.NOT_FOUND, f"No connection is named `{connection}`. Yours are: {known}.")
        return (connection if connection in matches else matches[0],)


def identify(settings: Settings, user: str, persona: str) -> Caller:
    if persona not in settings.persona_names:
        hint = nearest(persona, settings.persona_names)
        raise KnowledgeError(ErrorKind.INVALID, f"No persona is named `{persona}`. {hint}")
    configured = settings.personas.get(persona, PersonaSettings())
    tools = default_tools(persona) if configured.tools is None else configured.tools
    if "memory_search" in tools:  # advice shows nothing that a search does not
        tools = (*tools, "advise_query")
    return Caller(email(user), persona, _usable(settings, persona), frozenset(tools))


def email(user: str) -> str:
    """Checks an email address, and returns it in the form under which notes are owned."""
    address = user.strip().lower()
    if not _EMAIL.fullmatch(address):
        raise KnowledgeError(ErrorKind.INVALID, f"`{user[:200]}` is not an email address, such as analyst@example.com.")
    return address


def local_user() -> str:
    """The user of a command that was given no email address."""
    return f"{getpass.getuser().replace('@', '.').replace(' ', '.')}@localhost"


def open_connections(settings: Settings) -> list[str]:
    """The connections that every persona may use."""
    usable = [_usable(settings, persona) for persona in settings.persona_names]
    return [name for name in settings.connections if all(name in names for names in usable)]


def restricted_connections(settings: Settings) -> set[str]:
    return settings.connections.keys() - set(open_connections(settings))


def _usable(settings: Settings, persona: str) -> tuple[str, ...]:
    granted = settings.personas.get(persona, PersonaSettings()).connections
    return tuple(
        name
        for name, connection in settings.connections.items()
        if persona == ADMIN
        or ((connection.personas is None or persona in connection.personas) and (granted is None or name in granted))
    )
