load_from:
  - python_module:
      module_name: knowledge_pipeline.operations.location
      attribute: defs
      location_name: knowledge_pipeline
