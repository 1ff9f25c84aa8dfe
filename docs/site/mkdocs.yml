# docs/site/build runs this. Pages keep the paths that they have in the repository, so that the same
# links work here and on GitHub; hooks.py gathers them.
site_name: Cubist
docs_dir: pages
site_dir: ../../build/site
use_directory_urls: false  # so that the site also works from file://
hooks: [hooks.py]

nav:
  - Manual:
      - Overview: README.md
      - Getting started:
          - Installing: docs/install.md
          - Tutorial: docs/tutorial.md
          - Coming from CUDA, Triton or CubeCL: docs/porting.md
          - Glossary: docs/glossary.md
      - Writing kernels:
          - The language: docs/language.md
          - Tensors and views: docs/tensors.md
          - Blocks: docs/blocks.md
          - Tiles, copies and matrices: docs/tiles.md
          - Math: docs/math.md
          - Semantics: docs/semantics.md
      - Running kernels:
          - The runtime: docs/runtime.md
          - Kernels as values: docs/saved-kernels.md
          - Memory, queues and graphs: docs/queues.md
          - The kernel library: docs/kernels.md
          - Caching and tuning: docs/cache.md
          - Configuration: docs/config.md
          - Other libraries: docs/interop.md
          - Vulkan and Level Zero: docs/spirv.md
          - "Example: GPT-2": examples/gpt2/README.md
      - Debugging and speed:
          - Debugging and profiling: docs/debugging.md
          - The checker: docs/checker.md
          - Performance: docs/performance.md
      - Plugins:
          - Writing a plugin: docs/plugins.md
          - The conformance suite: docs/conformance.md
          - ABI compatibility: docs/abi.md
          - The IR: docs/ir.md
          - Op reference: docs/ops.md
      - The project:
          - Architecture: docs/architecture.md
          - Contributing: CONTRIBUTING.md
          - Changes: CHANGELOG.md
  # hooks.py adds the API reference.

not_in_nav: /source/
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: material
  font: false  # the system's, and none from the network
  icon: {logo: material/cube-outline}
  favicon: assets/cube.svg
  features: [content.code.copy, navigation.footer, navigation.sections, navigation.tabs,
             navigation.tabs.sticky, toc.follow]
  palette:
    - media: "(prefers-color-scheme: light)"
      scheme: default
      toggle: {icon: material/weather-night, name: Switch to dark mode}
    - media: "(prefers-color-scheme: dark)"
      scheme: slate
      toggle: {icon: material/weather-sunny, name: Switch to light mode}
extra_css: [assets/site.css]
extra:
  polyfills: [search/offline.js]  # hooks.py writes it

plugins:
  - search:
      separator: '[\s\-,:;.!?=()\[\]{}<>"`/&*]+'  # `cube_sum` is one word, and `Device::launch` two
      pipeline: []  # no stemming of names, and `If` and `While` are not stop words

markdown_extensions:
  - attr_list
  - tables
  - pymdownx.highlight
  - pymdownx.superfences
  - toc:
      permalink: true
      toc_depth: 3
      slugify: !!python/object/apply:pymdownx.slugs.slugify {kwds: {case: lower}}  # as GitHub does
