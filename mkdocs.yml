site_name: earbench
site_description: Objective scores, listening tests and statistics for hearing-aid signal processing
strict: true
use_directory_urls: false  # so that site/index.html also opens without a server
exclude_docs: /examples/

theme:
  name: material
  font: false  # the theme's fonts would be loaded from another server
  icon: { logo: material/ear-hearing }
  palette: { primary: blue grey, accent: blue }
  features: [navigation.tabs, navigation.sections, navigation.footer, content.code.copy]
extra: { generator: false }
extra_css: [manual.css]

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

markdown_extensions:
  - toc: { permalink: true, toc_depth: 3 }
  - pymdownx.highlight
  - pymdownx.superfences
  - pymdownx.snippets: { base_path: !relative $config_dir, check_paths: true }

plugins:
  - search
  - mkdocstrings:
      custom_templates: tools/manual_templates
      handlers:
        python:
          options:
            docstring_style: numpy
            docstring_options: { warnings: false }
            docstring_section_style: list
            heading_level: 3
            show_root_heading: true
            show_source: false
            show_bases: false
            show_labels: false
            merge_init_into_class: true
            show_signature_annotations: true
            separate_signature: true
            line_length: 88
            members_order: source
            filters: ["!^_"]

nav:
  - Home: index.md
  - Tutorials:
      - tutorials/score-my-algorithm.md
      - tutorials/first-listener.md
      - tutorials/notebook.md
  - How-to guides:
      - Algorithms and scores:
          - how-to/use-from-python.md
          - how-to/own-algorithms.md
          - how-to/finished-audio.md
          - how-to/measuring.md
          - how-to/cluster.md
      - The lab:
          - how-to/install.md
          - how-to/levels.md
          - how-to/experimenter.md
          - how-to/remote.md
          - how-to/real-devices.md
          - how-to/manikin.md
          - how-to/sweeps.md
          - how-to/eeg-and-pupil.md
      - Statistics:
          - how-to/power.md
          - how-to/tables.md
          - how-to/covariates.md
          - how-to/retest.md
      - Extending earbench:
          - how-to/add-a-processor.md
          - how-to/add-a-metric.md
          - how-to/add-a-test-type.md
  - Reference:
      - Interfaces:
          - reference/commands.md
          - reference/study-file.md
          - reference/python.md
          - reference/templates.md
      - Sound:
          - reference/processing.md
          - reference/spatial.md
          - reference/sound-fields.md
          - reference/dnn.md
          - reference/automatics.md
          - reference/fitting.md
          - reference/nerve-aid.md
      - Scores:
          - reference/scoring.md
          - reference/hearing-metrics.md
          - reference/neural-metrics.md
          - reference/nerve.md
      - Listening tests:
          - reference/mushra.md
          - reference/rating.md
          - reference/choice.md
          - reference/matrix.md
          - reference/words.md
          - reference/speech-material.md
          - reference/attention.md
          - reference/physiology.md
          - reference/personalisation.md
          - reference/screens.md
          - reference/texts.md
          - reference/listeners.md
          - reference/remote.md
          - reference/events.md
          - reference/audiograms.md
      - Statistics:
          - reference/report.md
          - reference/statistics.md
          - reference/right-or-wrong.md
          - reference/analysis-plan.md
          - reference/mushra-analysis.md
          - reference/rank-tests.md
          - reference/agreement.md
      - About:
          - reference/measured.md
          - reference/platforms.md
          - reference/credits.md
  - Glossary: glossary.md
  - Development: development.md
