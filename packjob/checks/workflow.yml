# Fails if packjob.lock is stale, or if the environment no longer builds to the same bytes.
name: packjob

on:
  push:
  pull_request:

permissions:
  contents: read

jobs:
  verify:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
      - uses: packjob/packjob/.github/actions/verify@v$version
        with:
          directory: $directory
          # push: registry.example.org/lab/project  # after a step that runs `docker login`
