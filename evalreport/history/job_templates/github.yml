# Save as .github/workflows/@NAME.yml. Under Settings > Pages, choose GitHub Actions as the source.
# requirements.txt must name evalreport, by its git URL or wheel, and whatever your models need.
# On most plans THE SITE IS PUBLIC, even if the repository is private. See `report.examples` before you publish.
# A repository has one Pages site, so keep one such workflow: `evalreport schedule` takes several configs.
@{VARIABLES}name: @NAME

on:
  schedule:
    - cron: "@CRON" # in UTC
  workflow_dispatch:
    inputs:
      baseline:
        description: A run to make the baseline first, or "latest"
        required: false@CHOICE

permissions:
  contents: write
  pages: write
  id-token: write

concurrency:
  group: evalreport
  cancel-in-progress: false

env:
  OUT: @OUT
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
          @RESTORE
      - name: Evaluate
        env:
          CONFIG: @CHOSEN
          BASELINE: ${{ inputs.baseline }}@SECRETS
        run: |
          @UNSET
          if [ -n "$BASELINE" ]; then
            python -m evalreport baseline "./$CONFIG" --out "./$OUT" --run "$BASELINE"
          fi
          touch "$RUNNER_TEMP/started"
          status=0
          python -m evalreport run @CONFIGS --out "./$OUT"@STRICT || status=$?
          # A refused night writes no summary, and last night's must not stand in for it.
          find "./$OUT" -maxdepth 2 -name summary.md -newer "$RUNNER_TEMP/started" \
            -exec cat {} \; -exec echo \; >> "$GITHUB_STEP_SUMMARY"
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
          echo "commit=$commit" >> "$GITHUB_OUTPUT"
      - uses: actions/upload-pages-artifact@v5
        id: upload
        if: ${{ !cancelled() && steps.save.outcome == 'success' }}
        with:
          path: ${{ env.OUT }}
      # Pages can ignore a second deployment of one commit, and the stock action always names the code's commit,
      # which is the same on most nights. This step names the history's commit, which is always new.
      - name: Deploy
        id: deploy
        if: ${{ !cancelled() && steps.upload.outcome == 'success' }}
        uses: actions/github-script@v8
        timeout-minutes: 10
        env:
          ARTIFACT: ${{ steps.upload.outputs.artifact_id }}
          COMMIT: ${{ steps.save.outputs.commit }}
        with:
          retries: 3
          script: |
            const deployments = `/repos/${context.repo.owner}/${context.repo.repo}/pages/deployments`;
            const { data: made } = await github.request(`POST ${deployments}`, {
              artifact_id: Number(process.env.ARTIFACT),
              pages_build_version: process.env.COMMIT,
              oidc_token: await core.getIDToken(),
            });
            core.setOutput("page_url", made.page_url);
            for (;;) {
              await new Promise((resume) => setTimeout(resume, 5000));
              const { data: { status } } = await github.request(`GET ${deployments}/${made.id ?? process.env.COMMIT}`);
              if (status === "succeed") break;
              if (/(failed|cancelled|lost)$/.test(status)) throw new Error(`Pages reports ${status}.`);
            }
