"""One file as it is read: its passages as drafts, and what could not be made one."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from knowledge_pipeline.catalog.subjects import Subject
from knowledge_pipeline.errors import ErrorKind, KnowledgeError
from knowledge_pipeline.importing.documents.gazetteer import Gazetteer
from knowledge_pipeline.importing.documents.mentions import Mentions
from knowledge_pipeline.memory.glossary import checked_terms
from knowledge_pipeline.memory.notes import MAX_SUBJECTS, Draft, Kind, checked_text

MAX_PASSAGES = 50_000
SHOWN_MEANINGS = 4


@dataclass
class Document:
    name: str  # its path, as the settings or the command gave it
    gazetteer: Gazetteer
    connection: str | None = None  # that the file says it is about
    sheet: str = ""  # of a workbook, while that is read
    drafts: list[Draft] = field(default_factory=list)
    unsure: set[str] = field(default_factory=set)  # the texts that hold an ambiguous name
    remarks: list[str] = field(default_factory=list)  # on passages that gave no note, or are not filed in full
    faults: list[str] = field(default_factory=list)  # lines that could not be read: a passage may hide in them

    def add(self, line: int, text: str, named: Mentions, terms: Iterable[str] = (), kind: Kind = Kind.NOTE) -> None:
        """Whoever may edit the files speaks for the team, so a passage is reviewed, and for all personas."""
        if len(self.drafts) >= MAX_PASSAGES:
            raise KnowledgeError(ErrorKind.TOO_LARGE, f"It has over {MAX_PASSAGES:,} passages. Split it.")
        try:
            text, terms = checked_text(text), checked_terms(terms)
        except KnowledgeError as error:
            self.report(line, error.message)
            return
        for name, meanings in named.ambiguous.items():
            self.unsure.add(text)
            self.report(line, could_be(name, meanings))
        # Though it is not known which table is meant, only those who may use their connection should see it.
        possible = {meaning.connection for meanings in named.ambiguous.values() for meaning in meanings}
        tables_first = sorted(named.subjects, key=lambda subject: bool(subject.table))
        draft = Draft(
            kind,
            text,
            subjects=tuple(tables_first[:MAX_SUBJECTS]),
            connection=self.connection or (possible.pop() if len(possible) == 1 else None),
            reviewed=True,
            source_key=self.name,
            terms=terms,
            origin=f"{self.name}[{self.sheet}]:{line}" if self.sheet else f"{self.name}:{line}",
        )
        self.drafts.append(draft)

    def report(self, line: int, problem: str) -> None:
        place = f"sheet {self.sheet}, row" if self.sheet else "line"
        self.remarks.append(f"{place} {line}: {problem}")


def could_be(name: str, meanings: Sequence[Subject]) -> str:
    names = sorted(meaning.full_name for meaning in meanings)
    more = f" and {len(names) - SHOWN_MEANINGS} more" if len(names) > SHOWN_MEANINGS else ""
    return f"`{name}` could be {', '.join(names[:SHOWN_MEANINGS])}{more}. Write more of its name."
