name: packjob verify
description: Check that packjob.lock is current and builds to the same bytes, and push the image.

inputs:
  directory:
    description: The project's folder in the repository.
    default: .
  expect:
    description: A digest that the image must have.
    default: ""
  outputs:
    description: If "true", the job is also run twice and its files are compared.
    default: "false"
  push:
    description: A repository to push the verified image to, after a step that logs in to it.
    default: ""

outputs:
  digest:
    description: The verified image's digest.
    value: ${{ steps.verify.outputs.digest }}

runs:
  using: composite
  steps:
    - id: python
      uses: actions/setup-python@v5
      with:
        python-version: "3.12"
        update-environment: false

    - name: Install packjob
      shell: bash
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
      run: '"$GITHUB_ACTION_PATH/install"'

    # The first build may come from here. The second takes only archives, each checked by its hash.
    - uses: actions/cache@v4
      with:
        path: ${{ runner.temp }}/packjob-cache
        key: packjob-${{ runner.arch }}-${{ hashFiles(format('{0}/packjob.lock', inputs.directory)) }}
        restore-keys: packjob-${{ runner.arch }}-

    - id: verify
      name: Verify the environment
      shell: bash
      env:
        DIRECTORY: ${{ inputs.directory }}
        EXPECT: ${{ inputs.expect }}
        OUTPUTS: ${{ inputs.outputs }}
        PUSH: ${{ inputs.push }}
      run: '"$GITHUB_ACTION_PATH/check"'
