# For .github/workflows/, on self-hosted GPU runners that have tank. On a schedule it adds to
# history; on a pull request it is compared with history and stays out of it.
name: tank
on:
  schedule: [{cron: "0 3 * * *"}]
  pull_request:
  workflow_dispatch:

env:
  AWS_ACCESS_KEY_ID: ${{ secrets.AWS_ACCESS_KEY_ID }}
  AWS_SECRET_ACCESS_KEY: ${{ secrets.AWS_SECRET_ACCESS_KEY }}
  TANK_SERVER_TOKEN: ${{ secrets.TANK_SERVER_TOKEN }}

jobs:
  pin:
    runs-on: [self-hosted, gpu]
    outputs:
      snapshot: ${{ steps.pin.outputs.snapshot }}
    steps:
      - uses: actions/checkout@v4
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
      - uses: actions/checkout@v4
      - env:
          SHARD: ${{ strategy.job-index }}/${{ strategy.job-total }}
          SNAPSHOT: ${{ needs.pin.outputs.snapshot }}
        run: |
          tank nightly nightly.yaml --snapshot "$SNAPSHOT" --shard "$SHARD" \
            --run-id "github-$GITHUB_RUN_ID" --label "commit=$GITHUB_SHA" \
            ${GITHUB_BASE_REF:+--baseline latest} \
            --junit results.xml --markdown "$GITHUB_STEP_SUMMARY"
      - if: always()
        uses: actions/upload-artifact@v4
        with:
          name: results-${{ matrix.shard }}
          path: results.xml
