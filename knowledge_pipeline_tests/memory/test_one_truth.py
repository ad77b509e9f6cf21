"""Several people and a steward do anything in any order, and three rules hold after every step."""

import itertools
from contextlib import ExitStack

from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule, run_state_machine_as_test

from knowledge_pipeline.errors import ErrorKind, KnowledgeError
from knowledge_pipeline.memory.notes import Kind
from knowledge_pipeline_tests.homes import SHOP
from knowledge_pipeline_tests.teams import Person, Team

AUTHORS = st.sampled_from(["ana", "bob", "fin", "steward"])
KINDS = st.sampled_from([Kind.INSIGHT, Kind.INSIGHT, Kind.NOTE])
PICKS = st.integers(0, 5)


class Office(RuleBasedStateMachine):
    """A fact is a first note with all its corrections and edits. The model knows no more than that."""

    def __init__(self, new_home, done):
        super().__init__()
        self.done, self.stack = done, ExitStack()
        home = self.stack.enter_context(new_home())
        home.database("shop", SHOP)
        home.database("vault", "CREATE TABLE payroll (salary INTEGER)", personas=["finance"])
        wide = {"ambient_notes": 100, "ambient_bytes": 100_000}
        home.configure(personas={"finance": {}}, memory={"share_unreviewed": True}, recall=wide)
        self.team = team = Team(home)
        self.steward, self.column, self.numbers = team.steward, "amount", itertools.count()
        self.people = {"ana": team.ana, "bob": team.bob, "viewer": team.viewer, "steward": team.steward}
        self.people["fin"] = Person(team.runtime, "fin@example.com", "finance")
        self.fact_of, self.changesets = {}, {}
        self.personas, self.applies = {}, {}  # by fact: who wrote for it, and how many applies stand
        self.handed = {name: {} for name in self.people}

    def teardown(self):
        self.stack.close()

    def text(self):
        return f"The figure is in cents, as of audit {next(self.numbers)}."

    def pick(self, number, wanted=lambda note: note.live):
        """One of the latest notes that suit, so that steps pile up on the same few."""
        notes = [note for note in map(self.steward.note, sorted(self.fact_of)[-8:]) if wanted(note)]
        return notes[-1 - number % len(notes)] if notes else None

    def attempt(self, step, action, withdraws=None):
        """Returns None if it was refused. `withdraws` is the one fact that people may rightly lose by it."""
        before, outcome = self.handed, None
        try:
            outcome = action()
            self.done.add(step)
        except KnowledgeError as error:
            assert error.kind in (ErrorKind.CONFLICT, ErrorKind.NOT_FOUND, ErrorKind.FORBIDDEN), error
            withdraws = None
        self.handed = {name: self.look(name) for name in self.people}
        for name, notes in before.items():
            for note_id, note in notes.items():
                fact = self.fact_of[note_id]
                if fact != withdraws and (note["reviewed"] or "replaces" not in note):
                    assert fact in self.facts(name), (
                        f"{step} left {name} with neither note {note_id} nor its correction"
                    )
        return outcome

    def look(self, name):
        person = self.people[name]
        replies = [person.ask(f"SELECT {self.column} FROM orders", connection="shop")]
        replies += [person.ask("SELECT salary FROM payroll", connection="vault")] if name in ("fin", "steward") else []
        return {int(note["id"]): note for reply in replies for note in reply["notes"]}

    def facts(self, name):
        return {self.fact_of[note_id] for note_id in self.handed[name]}

    def wrote(self, author, written, fact=None):
        self.fact_of[written.id] = fact = fact or written.id
        self.personas.setdefault(fact, {"admin"}).add(self.people[author].caller.persona)
        return written

    @initialize(applied=st.booleans())
    def start(self, applied):
        self.capture("ana", Kind.INSIGHT, secret=False)
        self.approve(0)
        if applied:
            self.apply(0)

    @rule(author=AUTHORS, kind=KINDS, secret=st.booleans())
    def capture(self, author, kind, secret):
        subject = "payroll.salary" if secret and author == "fin" else f"orders.{self.column}"
        self.attempt("capture", lambda: self.wrote(author, self.people[author].write(self.text(), subject, kind=kind)))

    @rule(author=AUTHORS, kind=KINDS, number=PICKS, twice=st.booleans())
    def correct(self, author, kind, number, twice):
        if old := self.pick(number):
            for name in [author, "bob"][: 1 + twice]:
                write, fact = self.people[name].write, self.fact_of[old.id]
                self.attempt("correct", lambda: self.wrote(name, write(self.text(), kind=kind, replaces=old.id), fact))  # noqa: B023

    @rule(by_steward=st.booleans(), number=PICKS)
    def edit(self, by_steward, number):
        if old := self.pick(number):
            author, fact = "steward" if by_steward else self.owner(old), self.fact_of[old.id]
            self.attempt("edit", lambda: self.wrote(author, self.people[author].edit(old.id, self.text()), fact))

    @rule(number=PICKS)
    def approve(self, number):
        if note := self.pick(number, lambda note: note.live and not note.reviewed):
            self.attempt("approve", lambda: self.steward.do("approve", note.id))

    @rule(number=PICKS)
    def apply(self, number):
        if (note := self.pick(number, lambda note: note.awaits_apply)) and (
            applied := self.attempt("apply", lambda: self.steward.do("apply", note.id))
        ):
            self.changesets[note.id] = applied.changeset_id
            self.applies[self.fact_of[note.id]] = self.applies.get(self.fact_of[note.id], 0) + 1

    @rule(number=PICKS, disputed=st.booleans())
    def reject(self, number, disputed):
        if note := self.pick(number):
            if disputed:
                self.attempt("object", lambda: self.steward.rate(note.id, "wrong"))
            self.attempt("reject", lambda: self.steward.do("reject", note.id), self.standing_for(note))

    @rule(number=PICKS)
    def forget(self, number):
        if note := self.pick(number):
            own = self.owner(note) == "steward" or not note.reviewed
            forget = self.people[self.owner(note)].forget
            self.attempt("forget", lambda: forget(note.id), self.standing_for(note) if own else None)

    @rule(number=PICKS)
    def roll_back(self, number):
        if note := self.pick(number, lambda note: note.id in self.changesets):
            changeset = self.changesets[note.id]
            self.attempt(
                "roll back", lambda: self.steward.do("rollback", changeset_id=changeset), self.fact_of[note.id]
            )

    @rule(number=PICKS, times=st.integers(1, 2))
    def undo(self, number, times):
        note = self.pick(number, lambda note: note.status != "superseded" and (note.reviewed or not note.live))
        for _ in range(times if note else 0):
            fact = self.fact_of[note.id]
            if undone := self.attempt("undo", lambda: self.steward.do("undo", note.id), fact):
                self.applies[fact] = self.applies.get(fact, 0) - ("had been applied" in undone.summary)
                for old in map(self.steward.note, undone.restored):
                    if old.reviewed and old.status == "applied" and not old.stale_reason and "shop" in old.connections:
                        assert all(fact in self.facts(name) for name in self.people), (
                            "an undo left someone with neither"
                        )

    @rule()
    def rename(self):
        old, self.column = self.column, f"amount_{next(self.numbers)}"
        self.team.alter(f"ALTER TABLE orders RENAME COLUMN {old} TO {self.column}")

        def move():
            moved = self.steward.do("move", subject=f"orders.{old}", to=self.column)
            self.fact_of |= {new: self.fact_of[was] for new, was in zip(moved.ids, moved.superseded, strict=True)}

        self.attempt("rename", move)

    def owner(self, note):
        return next(name for name, person in self.people.items() if person.caller.user == note.owner)

    def standing_for(self, note):
        """The fact that goes with a note, which a correction that only waits does not take along."""
        return self.fact_of[note.id] if note.reviewed or not note.replaces else None

    @invariant()
    def nobody_is_handed_a_note_and_its_correction_as_equals(self):
        for name, notes in self.handed.items():
            for fact in self.facts(name):
                own = [note for note_id, note in notes.items() if self.fact_of[note_id] == fact]
                waiting = [note for note in own if "replaces" in note and not note["reviewed"]]
                standing = [note for note in own if note not in waiting]
                assert len(standing) <= 1, (name, own)
                assert not (standing and waiting) or "corrected_by" in standing[0], (name, own)
                mine = [note for note in waiting if note["author"] == self.people[name].caller.user]
                assert all(int(note["replaces"]) not in notes for note in mine), (name, own)

    @invariant()
    def no_persona_sees_more_than_it_may(self):
        for name in ("ana", "viewer", "fin"):
            caller = self.people[name].caller
            found = self.people[name].find("cents audit", limit=50)
            notes = [note for note in map(self.steward.note, self.fact_of) if note.live]
            for note in (note for note in notes if note.text in found or note.id in self.handed[name]):
                fact = self.fact_of[note.id]
                shared = note.reviewed and (caller.persona in self.personas[fact] or self.applies.get(fact))
                assert shared or note.persona == caller.persona, (name, note)
                assert name == "fin" or "vault" not in note.connections


def test_whatever_people_and_a_steward_do_there_is_one_truth_and_nobody_loses_it(new_home):
    done = set()
    budget = settings(max_examples=5, stateful_step_count=25, phases=[Phase.generate])

    run_state_machine_as_test(lambda: Office(new_home, done), settings=budget)

    assert done >= {"capture", "correct", "edit", "approve", "apply", "reject", "undo", "forget", "rename", "roll back"}
