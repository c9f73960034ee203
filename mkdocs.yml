site_name: mammostyle
use_directory_urls: false # so that site/index.html opens from the disk
exclude_docs: hooks/
hooks: [docs/hooks/root_pages.py, docs/hooks/keys.py]
watch: [conf, src, README.md]

theme:
  name: material
  font: false # no request leaves the reader's machine
  features: [content.code.copy, navigation.footer, navigation.sections]
extra_css: [styles/tables.css]

validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn

markdown_extensions:
  - def_list
  - pymdownx.superfences
  - toc: {permalink: true, toc_depth: 3}

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            show_root_heading: true
            show_root_full_path: true
            show_labels: false
            show_source: false
            separate_signature: true
            show_signature_annotations: true
            merge_init_into_class: true
            docstring_section_style: list

nav:
  - Overview: index.md
  - Tutorial: tutorial.md
  - How to:
      - how-to/sites.md
      - how-to/augment.md
      - how-to/harmonise.md
      - how-to/score.md
      - how-to/plugins.md
      - how-to/cluster.md
      - how-to/training.md
      - how-to/translate.md
      - how-to/downstream.md
      - how-to/sweeps.md
      - how-to/compare.md
      - how-to/lightning.md
      - how-to/progan.md
      - how-to/study.md
  - Reference:
      - reference/keys.md
      - reference/python.md
      - reference/building-blocks.md
      - reference/datasets.md
      - reference/preprocessing.md
      - reference/evaluation.md
      - reference/report.md
      - reference/content-scores.md
      - reference/metrics.md
      - reference/sets.md
      - reference/phantoms.md
      - reference/formats.md
      - reference/glossary.md
  - Explanation:
      - explanation/verdict.md
      - explanation/audit.md
      - explanation/lesions.md
      - explanation/intervals.md
      - explanation/physical.md
      - explanation/residual.md
      - explanation/models.md
      - explanation/mask.md
      - explanation/results.md
      - explanation/speed.md
      - explanation/architecture.md
  - CONTRIBUTING.md
  - CHANGELOG.md
