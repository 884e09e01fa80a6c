site_name: samesong
use_directory_urls: false # so that the site also opens from a folder
hooks: [tools/manual_site.py]
watch: [README.md, CHANGELOG.md, shared, services, protos]

theme:
  name: material
  font: false # nothing is loaded from another host
  features: [navigation.sections, navigation.footer, content.code.copy]

validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: { permalink: true, toc_depth: 3 }

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [shared]
          options:
            docstring_style: google
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_root_heading: true
            show_signature_annotations: true
            show_source: false
            filters: ["!^_", "!^(searcher|add_items)$"] # those two are for the library's own use

nav:
  - Home: index.md
  - tutorial.md
  - Guides:
      - input.md
      - queries.md
      - duplicates.md
      - rights.md
      - catalog.md
      - python.md
      - evaluation.md
      - services.md
      - grpc.md
      - deployment.md
      - operations.md
  - Background:
      - how-it-works.md
      - benchmarks.md
      - glossary.md
  - Reference:
      - reference/commands.md
      - reference/python.md
      - reference/services.md
      - reference/protos.md
      - reference/formats.md
      - reference/methods.md
      - limits.md
      - changelog.md
  - Development:
      - map.md
      - training.md
      - contributing.md
