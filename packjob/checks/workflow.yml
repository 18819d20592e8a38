# Fails if packjob.lock is stale, or if the environment no longer builds to the same bytes.
name: packjob

on:
  push:
  pull_request:

permissions:
  contents: read

env:
  PROJECT: @directory
  PACKJOB_SOURCE: @source

jobs:
  verify:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@@v4

      - name: Install packjob
        run: |
          python3 -m venv "$RUNNER_TEMP/packjob"
          "$RUNNER_TEMP/packjob/bin/pip" install --quiet "$PACKJOB_SOURCE"

      - name: Allow the user namespaces in which source packages are built
        if: runner.environment == 'github-hosted'
        run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0

      - uses: actions/cache@@v4
        with:
          path: ${{ runner.temp }}/packjob-cache
          key: packjob-${{ hashFiles(format('{0}/packjob.lock', env.PROJECT)) }}

      - name: Verify the environment
        run: |
          export PACKJOB_CACHE="$RUNNER_TEMP/packjob-cache" PATH="$RUNNER_TEMP/packjob/bin:$PATH"
          packjob -C "$PROJECT" lock --check
          packjob -C "$PROJECT" verify
