name: Prepare
description: Installs Node.js, micromamba and nestor's packages. nestor sets up the rest itself.
inputs:
  node:
    description: The version of Node.js
    default: "22"
runs:
  using: composite
  steps:
    - uses: actions/setup-node@v5
      with:
        node-version: ${{ inputs.node }}
    - uses: mamba-org/setup-micromamba@v2
      with:
        init-shell: none
    - name: Make room for images
      if: runner.os == 'Linux'
      shell: bash
      run: sudo rm -rf /usr/local/lib/android /usr/share/dotnet /usr/local/.ghcup /opt/hostedtoolcache/CodeQL
    - name: Let rootless BuildKit make user namespaces, which nestor does not do on a sandbox's host
      if: runner.os == 'Linux'
      shell: bash
      run: sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
    - shell: bash
      run: npm ci
