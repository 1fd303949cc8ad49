site_name: commonscale
site_description: Rank items fairly from people's ratings
theme:
  name: readthedocs
  highlightjs: false  # it would load a script from elsewhere
exclude_docs: "*.py"
hooks: [docs/front_page.py]
watch: [README.md, src]

nav:
  - Start: index.md
  - Use:
      - panel.md
      - systems.md
      - inputs.md
      - sources.md
      - layouts.md
      - marks.md
      - weights.md
      - workbook.md
      - results.md
      - methods.md
      - calibrated.md
      - campaigns.md
      - trust.md
      - differences.md
      - reliability.md
      - planning.md
      - rounds.md
      - report.md
      - feedback.md
      - live.md
      - follow.md
      - follow-format.md
      - scale.md
  - Evidence:
      - accuracy.md
      - performance.md
  - Code:
      - reference.md
      - design.md

validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            docstring_style: numpy
            docstring_section_style: list
            filters: ["!^_"]
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_root_toc_entry: false
            show_source: false
