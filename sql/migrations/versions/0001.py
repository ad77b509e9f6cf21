"""The first schema."""

from alembic import op

from knowledge_pipeline.store.migrations import run_scripts

revision = "0001"
down_revision = None


def upgrade() -> None:
    run_scripts(op.get_bind(), revision)
