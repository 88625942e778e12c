# Watches the site in a repository's canonry.toml once a day. Save this as .github/workflows/watch.yml.
# The job fails while an incident of severity high is open.
name: Watch the site

on:
  schedule:
    - cron: "17 5 * * *"
  workflow_dispatch:

permissions:
  contents: read

# Each run goes on from the database of the last one.
concurrency: watch

jobs:
  watch:
    runs-on: ubuntu-latest
    timeout-minutes: 180
    env:
      # Set this repository variable to the Git URL of canonry's source.
      SOURCE: ${{ vars.CANONRY_SOURCE }}
    steps:
      - uses: actions/checkout@v4
      - id: binary
        uses: actions/cache@v4
        with:
          path: ~/.cargo/bin/canonry
          key: canonry-binary-1 # raise the number to build a newer version
      - if: steps.binary.outputs.cache-hit != 'true'
        run: cargo install --locked --git "$SOURCE" canonry
      - uses: actions/cache/restore@v4
        with:
          path: state
          key: canonry-state-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: canonry-state-
      - run: canonry watch --once --database state/canonry.db --fail-on high
      # Also after a failure, or the next run would tell the same incident again.
      - if: always()
        uses: actions/cache/save@v4
        with:
          path: state
          key: canonry-state-${{ github.run_id }}-${{ github.run_attempt }}
