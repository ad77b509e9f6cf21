from knowledge_pipeline.cli.main import run

run()
