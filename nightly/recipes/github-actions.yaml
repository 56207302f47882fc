# For .github/workflows/, on self-hosted GPU runners that have tank. On a schedule it adds to
# history; on a pull request it is compared with history and stays out of it.
#
# A fork's pull request would run a stranger's code on your runners, so it is skipped here. It can
# change this file too: in a public repository, also require approval for all outside contributors.
name: tank
on:
  schedule: [{cron: "0 3 * * *"}]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

env:
  AWS_ACCESS_KEY_ID: ${{ secrets.AWS_ACCESS_KEY_ID }}
  AWS_SECRET_ACCESS_KEY: ${{ secrets.AWS_SECRET_ACCESS_KEY }}
  TANK_SERVER_TOKEN: ${{ secrets.TANK_SERVER_TOKEN }}

jobs:
  pin:
    if: >-
      github.event_name != 'pull_request' ||
      github.event.pull_request.head.repo.full_name == github.repository
    runs-on: [self-hosted, gpu]
    outputs:
      snapshot: ${{ steps.pin.outputs.snapshot }}
    steps:
      - uses: actions/checkout@v5
      - id: pin
        run: |
          snapshot=$(tank nightly nightly.yaml --pin)
          echo "snapshot=$snapshot" >>"$GITHUB_OUTPUT"

  shard:
    needs: pin
    runs-on: [self-hosted, gpu]
    strategy:
      fail-fast: false
      matrix:
        shard: [0, 1, 2, 3]
    steps:
      - uses: actions/checkout@v5
      - env:
          SHARD: ${{ strategy.job-index }}/${{ strategy.job-total }}
          SNAPSHOT: ${{ needs.pin.outputs.snapshot }}
        run: |
          tank nightly nightly.yaml --snapshot "$SNAPSHOT" --shard "$SHARD" \
            --run-id "github-$GITHUB_RUN_ID" --label "commit=$GITHUB_SHA" \
            ${GITHUB_BASE_REF:+--baseline latest} \
            --junit results.xml --markdown "$GITHUB_STEP_SUMMARY"
      - if: always()
        uses: actions/upload-artifact@v6
        with:
          name: results-${{ matrix.shard }}
          path: results.xml
