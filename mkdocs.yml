site_name: smoothslice
site_dir: build/site
strict: true
theme:
  name: readthedocs
  highlightjs: false
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            show_bases: false
            heading_level: 3
            members: false
            separate_signature: true
            docstring_options: {warnings: false, returns_multiple_items: false}
nav:
  - index.md
  - Guides:
      - compare.md
      - sketches.md
      - sharing.md
      - api.md
      - training.md
      - adaptation.md
      - transport.md
      - gpu.md
  - Reference:
      - reference.md
      - definitions.md
      - privacy.md
  - Evidence:
      - benchmarks.md
      - experiments.md
  - architecture.md
