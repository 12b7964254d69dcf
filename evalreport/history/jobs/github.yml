# Save as .github/workflows/@NAME.yml. Under Settings > Pages, choose GitHub Actions as the source.
# requirements.txt must name evalreport, by its git URL or wheel, and whatever your models need.
name: @NAME

on:
  schedule:
    - cron: "@CRON" # in UTC
  workflow_dispatch:
    inputs:
      baseline:
        description: A run to make the baseline first, or "latest"
        required: false

permissions:
  contents: write
  pages: write
  id-token: write

concurrency:
  group: evalreport
  cancel-in-progress: false

env:
  CONFIG: @CONFIG
  OUT: @OUT
  REPORT: @REPORT
  # The history lives on this branch, as one commit. A cache could be evicted, and the baseline with it.
  BRANCH: evalreport-history

jobs:
  evaluate:
    runs-on: ubuntu-latest
    environment:
      name: github-pages
      url: ${{ steps.deploy.outputs.page_url }}
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "@PYTHON"
      - name: Install
        run: python -m pip install -r requirements.txt
      - name: Restore the history
        id: restore
        run: |
          mkdir -p "./$OUT"
          found=$(git ls-remote origin "refs/heads/$BRANCH")
          if [ -n "$found" ]; then
            git fetch --depth 1 origin "refs/heads/$BRANCH"
            git archive --output "$RUNNER_TEMP/history.tar" FETCH_HEAD
            tar -xf "$RUNNER_TEMP/history.tar" -C "./$OUT"
          fi
      - name: Evaluate
        env:
          BASELINE: ${{ inputs.baseline }}@SECRETS
        run: |
          if [ -n "$BASELINE" ]; then
            python -m evalreport baseline "./$CONFIG" --out "./$OUT" --run "$BASELINE"
          fi
          touch "$RUNNER_TEMP/started"
          status=0
          python -m evalreport run "./$CONFIG" --out "./$OUT" || status=$?
          # A refused night writes no summary, and last night's must not stand in for it.
          if [ "$OUT/$REPORT/summary.md" -nt "$RUNNER_TEMP/started" ]; then
            cat "./$OUT/$REPORT/summary.md" >> "$GITHUB_STEP_SUMMARY"
          fi
          exit "$status"
      - name: Save the history
        id: save
        if: ${{ !cancelled() && steps.restore.outcome == 'success' }}
        run: |
          test -f "./$OUT/index.html"
          export GIT_INDEX_FILE="$RUNNER_TEMP/history.index"
          git --work-tree "./$OUT" add --all --force
          tree=$(git write-tree)
          commit=$(git -c user.name=evalreport -c user.email= commit-tree "$tree" -m "Evaluation history")
          git push --force origin "$commit:refs/heads/$BRANCH"
      - uses: actions/upload-pages-artifact@v4
        if: ${{ !cancelled() && steps.save.outcome == 'success' }}
        with:
          path: ${{ env.OUT }}
      - uses: actions/deploy-pages@v4
        id: deploy
        if: ${{ !cancelled() && steps.save.outcome == 'success' }}
