load_from:
  - python_module:
      module_name: knowledge_pipeline.definitions
      attribute: defs
      location_name: knowledge_pipeline
