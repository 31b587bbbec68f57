site_name: Shipway
site_dir: build/site
use_directory_urls: false

theme:
  name: material
  font: false
  features: [navigation.sections, content.code.copy, search.highlight]

markdown_extensions: [tables, pymdownx.superfences, toc: {permalink: true}]

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

nav:
  - index.md
  - getting-started.md
  - Guides:
      - guides/adopt.md
      - daily-work.md
      - guides/cibuildwheel.md
      - guides/gpu.md
      - guides/release-routine.md
      - guides/plugin.md
  - Building:
      - commands.md
      - settings.md
      - deps.md
      - lock.md
      - steps.md
      - platforms.md
      - windows.md
      - containers.md
      - cuda.md
      - reruns.md
      - results.md
      - compiler-cache.md
  - Shipping:
      - packages.md
      - ecosystems.md
      - audit.md
      - releasing.md
      - versions.md
      - publishers.md
      - ci.md
      - secrets.md
  - Reference:
      - reference.md
      - reference-commands.md
      - formats.md
      - tested.md
      - speed.md
      - limits.md
