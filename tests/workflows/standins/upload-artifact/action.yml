name: Stand-in for actions/upload-artifact
description: Copies to $E2E_STORE. As on GitHub, a name is used once and dotfiles are left out.
inputs:
  name: {required: true}
  path: {required: true}
  if-no-files-found: {default: warn}
  overwrite: {default: "false"}
  retention-days: {default: ""}
runs:
  using: composite
  steps:
    - shell: bash
      env:
        NAME: ${{ inputs.name }}
        SOURCE: ${{ inputs.path }}
        OVERWRITE: ${{ inputs.overwrite }}
        IF_NONE: ${{ inputs.if-no-files-found }}
      run: |
        shopt -s nullglob
        if [ -f "$SOURCE" ]; then files=("$SOURCE"); else files=("$SOURCE"/*); fi
        if [ "${#files[@]}" = 0 ]; then [ "$IF_NONE" != error ]; exit; fi
        if [ "$OVERWRITE" = true ]; then rm -rf "${E2E_STORE:?}/$NAME"; fi
        mkdir "$E2E_STORE/$NAME"
        cp -r "${files[@]}" "$E2E_STORE/$NAME"
