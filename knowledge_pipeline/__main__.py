from knowledge_pipeline.cli.entry import run

run()
