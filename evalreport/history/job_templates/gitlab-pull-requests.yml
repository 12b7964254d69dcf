# Add to .gitlab-ci.yml. It compares each merge request with the latest run of the nightly job.
# requirements.txt must name evalreport, by its git URL or wheel, and whatever your models need.
# A job's own token cannot comment. For comments, set EVALREPORT_TOKEN to an access token with the scope `api`.
@{VARIABLES}@NAME-merge-requests:
  stage: test
  image: python:@PYTHON
  interruptible: true
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  variables:
    OUT: evalreport-history
    HISTORY: @PACKAGE
  before_script:
    - python -m pip install -r requirements.txt
  script:
    - |
      @RESTORE
      # GitLab also answers 404 to a job that may not read the project.
      if [ "$code" != 200 ] && [ "$CI_PROJECT_ID" != "$CI_MERGE_REQUEST_PROJECT_ID" ]; then
        echo "This fork could not fetch the history. Run the pipeline in the parent project."
        exit 3
      fi
    - |
      @COMPARE
    - |
      if [ -n "$EVALREPORT_TOKEN" ]; then
        curl --silent --show-error --fail --output /dev/null --header "PRIVATE-TOKEN: $EVALREPORT_TOKEN" \
          --data-urlencode body@evalreport-summary.md \
          "$CI_API_V4_URL/projects/$CI_MERGE_REQUEST_PROJECT_ID/merge_requests/$CI_MERGE_REQUEST_IID/notes" \
          || echo "The summary could not be posted."
      fi
      exit "$status"
  artifacts:
    when: always
    expire_in: 1 week
    paths:
      - evalreport-proposed
      - evalreport-summary.md
    reports:
      junit: evalreport-proposed/*/junit.xml
