"""The pages, as one application."""

from starlette.applications import Starlette

from knowledge_pipeline.actions.runtime import Runtime


def pages(runtime: Runtime) -> Starlette:
    return Starlette()
