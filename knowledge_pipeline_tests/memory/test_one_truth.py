"""Several people and a steward do anything in any order, and three rules hold after every step."""

import itertools
import random

import pytest

from knowledge_pipeline.errors import ErrorKind, KnowledgeError
from knowledge_pipeline.memory.notes import Kind
from knowledge_pipeline.memory.reading import visible_notes
from knowledge_pipeline_tests.teams import Person, Team

# Dealt as a shuffled deck, so that every short game has each of them.
STEPS = [
    "capture",
    "reject",
    "forget",
    "rename",
    "roll_back",
    *["edit", "apply", "undo"] * 2,
    *["correct", "approve"] * 4,
]


class Office:
    """A fact is a first note with all its corrections and edits. The model knows little more than that."""

    def __init__(self, home, seed):
        home.database("vault", "CREATE TABLE payroll (salary INTEGER)", personas=["finance"])
        wide = {"ambient_notes": 100, "ambient_bytes": 100_000}
        home.configure(personas={"finance": {}}, memory={"share_unreviewed": True}, recall=wide)
        self.team, self.chance, self.numbers = Team(home), random.Random(seed), itertools.count()
        self.steward, self.column = self.team.steward, "amount"
        self.people = {name: getattr(self.team, name) for name in ("ana", "bob", "viewer")}
        self.people["fin"] = Person(self.team.runtime, "fin@example.com", "finance")
        self.notes, self.fact_of, self.changesets = {}, {}, {}
        self.personas, self.applies = {}, {}  # by fact: who wrote for it, and how many applies stand
        self.handed, self.story = {name: {} for name in self.people}, []

    def play(self, rounds):
        for step in ("capture", "approve", "apply", "capture", "approve"):
            getattr(self, step)()
        for _ in range(rounds):
            for step in self.chance.sample(STEPS, len(STEPS)):
                getattr(self, step)()

    def capture(self):
        author = self.author()
        secret = author.caller.persona == "finance" and self.notes and self.chance.random() < 0.5
        subject, kind = (
            "payroll.salary" if secret else f"orders.{self.column}",
            self.kind() if self.notes else Kind.INSIGHT,
        )
        self.attempt("capture", None, lambda: self.wrote(author, author.write(self.text(), subject, kind=kind)))

    def correct(self):
        if old := self.pick(lambda note: note.live):
            author, text, kind = self.author(), self.text(), self.kind()
            self.attempt(
                "correct", old, lambda: self.wrote(author, author.write(text, kind=kind, replaces=old.id), old)
            )

    def edit(self):
        if old := self.pick(lambda note: note.live):
            author = self.chance.choice([self.steward, self.owner(old)])
            change = self.chance.choice(
                [{"text": self.text()}, {"required_filter": f"{self.name(old)} <> {next(self.numbers)}"}]
            )
            self.attempt("edit", old, lambda: self.wrote(author, author.edit(old.id, **change), old))

    def approve(self):
        if note := self.pick(lambda note: note.live and not note.reviewed):
            self.attempt("approve", note, lambda: self.steward.do("approve", note.id))

    def apply(self):
        def apply():
            self.changesets[note.id] = self.steward.do("apply", note.id).changeset_id
            self.applies[self.fact_of[note.id]] += 1

        if note := self.pick(lambda note: note.awaits_apply):
            self.attempt("apply", note, apply)

    def reject(self):
        if note := self.pick(lambda note: note.live):
            self.steward.rate(note.id, "wrong")
            self.attempt("reject", note, lambda: self.steward.do("reject", note.id), withdraws=stands(note))

    def forget(self):
        if note := self.pick(lambda note: note.live):
            owner = self.owner(note)
            theirs_to_end = owner is self.steward or not note.reviewed
            self.attempt("forget", note, lambda: owner.forget(note.id), withdraws=stands(note) and theirs_to_end)

    def roll_back(self):
        if note := self.pick(lambda note: note.id in self.changesets):
            changeset = self.changesets[note.id]
            self.attempt("roll_back", note, lambda: self.steward.do("rollback", changeset_id=changeset), withdraws=True)

    def undo(self):
        def undo():
            undone = self.steward.do("undo", note.id)
            self.applies[self.fact_of[note.id]] -= "had been applied" in undone.summary
            return undone.restored

        if note := self.pick(lambda note: not note.superseded_by and (note.reviewed or not note.live)):
            restored = self.attempt("undo", note, undo, withdraws=note.live)
            for old in map(self.notes.get, restored or ()):
                if old.status == "applied" and not old.stale_reason and "shop" in old.connections:
                    assert all(self.fact_of[old.id] in self.facts(name) for name in self.people), self.story

    def rename(self):
        def rename():
            old, self.column = self.column, f"amount_{next(self.numbers)}"
            self.team.alter(f"ALTER TABLE orders RENAME COLUMN {old} TO {self.column}")
            moved = self.steward.do("move", subject=f"orders.{old}", to=self.column)
            self.fact_of |= {new: self.fact_of[was] for new, was in zip(moved.ids, moved.superseded, strict=True)}

        self.attempt("rename", None, rename)

    def attempt(self, step, note, action, withdraws=False):
        """A step that `withdraws` its note may rightly cost people that one fact. None if it was refused."""
        before, outcome = self.handed, None
        try:
            outcome = action()
            self.story.append((step, note and note.id))
        except KnowledgeError as error:
            assert error.kind in (ErrorKind.CONFLICT, ErrorKind.NOT_FOUND), error
            withdraws = False
        with self.team.runtime.store.reading() as db:
            self.notes = {note.id: note for note in visible_notes(db, self.steward.caller, self.fact_of)}
        self.handed = {name: self.look(person) for name, person in self.people.items()}
        for name in self.people:
            self.nobody_is_handed_a_note_and_its_correction_as_equals(name)
            self.nobody_is_left_with_neither(name, before[name], self.fact_of[note.id] if withdraws else None)
            self.no_persona_sees_more_than_it_may(name)
        return outcome

    def nobody_is_handed_a_note_and_its_correction_as_equals(self, name):
        handed = self.handed[name]
        for fact in self.facts(name):
            own = [note for note_id, note in handed.items() if self.fact_of[note_id] == fact]
            waiting = [note for note in own if "replaces" in note and not note["reviewed"]]
            standing = [note for note in own if note not in waiting]
            assert len(standing) <= 1, (name, own, self.story)
            assert not (standing and waiting) or "corrected_by" in standing[0], (name, own, self.story)
            mine = [note for note in waiting if note["author"] == self.people[name].caller.user]
            assert all(int(note["replaces"]) not in handed for note in mine), (name, own, self.story)

    def nobody_is_left_with_neither(self, name, had, withdrawn):
        facts = {self.fact_of[note_id] for note_id, note in had.items() if note["reviewed"] or "replaces" not in note}
        assert facts - {withdrawn} <= self.facts(name), (name, had, self.story)

    def no_persona_sees_more_than_it_may(self, name):
        caller = self.people[name].caller
        with self.team.runtime.store.reading() as db:
            visible = {note.id for note in visible_notes(db, caller, self.fact_of) if note.live}
        assert self.handed[name].keys() <= visible
        for note in map(self.notes.get, visible):
            fact = self.fact_of[note.id]
            shared = note.reviewed and (caller.persona in self.personas[fact] or self.applies[fact])
            assert shared or note.persona == caller.persona, (name, note, self.story)
            assert caller.persona == "finance" or "vault" not in note.connections

    def look(self, person):
        replies = [person.ask(f"SELECT {self.column} FROM orders", connection="shop")]
        if "vault" in person.caller.connections:
            replies.append(person.ask("SELECT salary FROM payroll", connection="vault"))
        return {int(note["id"]): note for reply in replies for note in reply["notes"]}

    def facts(self, name):
        return {self.fact_of[note_id] for note_id in self.handed[name]}

    def wrote(self, author, written, old=None):
        self.fact_of[written.id] = fact = self.fact_of[old.id] if old else written.id
        self.personas.setdefault(fact, set()).add(author.caller.persona)
        self.applies.setdefault(fact, 0)

    def pick(self, suits):
        """One of the latest that suit, so that steps pile up on the same few."""
        notes = [note for note in self.notes.values() if suits(note)][-4:]
        return self.chance.choice(notes) if notes else None

    def author(self):
        return self.chance.choice([self.steward, *(self.people[name] for name in ("ana", "ana", "bob", "bob", "fin"))])

    def owner(self, note):
        return next(person for person in (self.steward, *self.people.values()) if person.caller.user == note.owner)

    def kind(self):
        return self.chance.choice([Kind.INSIGHT, Kind.INSIGHT, Kind.NOTE])

    def name(self, note):
        return "salary" if "vault" in note.connections else self.column

    def text(self):
        return f"The figure is in cents, as of audit {next(self.numbers)}."


def stands(note):
    """A correction that only waits takes no fact along when it ends."""
    return note.reviewed or not note.replaces


@pytest.mark.parametrize("seed", [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(1, 4))])
def test_whatever_people_and_a_steward_do_there_is_one_truth_and_nobody_loses_it(home, seed):
    office = Office(home, seed)

    office.play(rounds=3)

    assert {step for step, _ in office.story} == set(STEPS)
