# Save as .github/workflows/@NAME-pull-requests.yml. It compares with the latest run of the nightly workflow.
# requirements.txt must name evalreport, by its git URL or wheel, and whatever your models need.
# A pull request from a fork gets no secrets and no comment. Its summary is on the job's page.
@{VARIABLES}name: @NAME-pull-requests

on: pull_request

permissions:
  contents: read
  pull-requests: write

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

env:
  OUT: evalreport-history
  BRANCH: evalreport-history

jobs:
  evaluate:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "@PYTHON"
      - name: Install
        run: python -m pip install -r requirements.txt
      - name: Restore the history
        run: |
          @RESTORE
      - name: Evaluate
        id: evaluate@ENVIRONMENT
        run: |
          @UNSET
          @COMPARE
          cat evalreport-summary.md >> "$GITHUB_STEP_SUMMARY"
          exit "$status"
      - uses: actions/upload-artifact@v7
        if: ${{ !cancelled() && steps.evaluate.outcome != 'skipped' }}
        with:
          name: @NAME
          path: evalreport-proposed
      - name: Comment
        if: ${{ !cancelled() && steps.evaluate.outcome != 'skipped' && github.event.pull_request.head.repo.full_name == github.repository }}
        uses: actions/github-script@v8
        with:
          script: |
            const mark = `<!-- ${context.workflow} -->`;
            const body = `${mark}\n${require("fs").readFileSync("evalreport-summary.md", "utf8").slice(0, 60000)}`;
            const thread = { ...context.repo, issue_number: context.issue.number };
            const comments = await github.paginate(github.rest.issues.listComments, thread);
            const earlier = comments.find((one) => one.user.type === "Bot" && one.body.startsWith(mark));
            if (earlier) await github.rest.issues.updateComment({ ...context.repo, comment_id: earlier.id, body });
            else await github.rest.issues.createComment({ ...thread, body });
