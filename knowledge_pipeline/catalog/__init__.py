"""What notes are about: entities, their names, and what dbt and DataHub say of them."""
