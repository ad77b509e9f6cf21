"""Terms, lineage, disputes and documents."""

from alembic import op

from knowledge_pipeline.store.migrations import run_scripts

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    run_scripts(op.get_bind(), revision)
