site_name: ForgeRL
use_directory_urls: false
hooks: [docs/site/hooks.py]
exclude_docs: /site/
not_in_nav: /source/
validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn
theme:
  name: material
  font: false
  features: [navigation.sections, content.code.copy]
markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: {permalink: true, toc_depth: 3}
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [client, envs, server, training]
          options:
            docstring_style: null
            show_root_heading: true
            show_if_no_docstring: true
            show_source: false
            separate_signature: true
            show_signature_annotations: true
            merge_init_into_class: true
            filters: public
nav:
  - Start:
      - Overview: index.md
      - Tutorial: tutorial.md
      - Installing and deploying: deployment.md
      - Playground: playground.md
      - Sandbox: sandbox.md
  - Bring your own problems:
      - Data sets: datasets.md
      - Repositories: repositories.md
      - Your own environment: extending.md
      - How replies are read: replies.md
  - Train and measure:
      - The trainer: training.md
      - Arena mixes and journals: gymnasium.md
      - Evaluation and audits: evaluation.md
      - Rollouts and problems: rollouts.md
      - Reports: report.md
      - Results: results.md
  - Use your own trainer:
      - TRL, other trainers and protocols: integrations.md
      - Python client: client.md
      - HTTP API: api.md
  - Forge:
      - Rules, rewards and baselines: forge.md
      - Projects: forge-projects.md
      - Real commits: forge-commits.md
      - Live agents: live-agents.md
      - Building from your brief: build.md
  - Arenas:
      - The four arenas: arenas.md
      - Reasoning Gym: reasoning-gym.md
      - Traps, trees, languages and shaping: variations.md
  - Develop:
      - Contributing: contributing.md
      - Python reference: reference.md
