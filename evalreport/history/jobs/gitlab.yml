# Add to .gitlab-ci.yml. Then, under Build > Pipeline schedules, add a schedule for "@CRON".
# requirements.txt must name evalreport, by its git URL or wheel, and whatever your models need.
# To move the baseline, run a pipeline with the variable BASELINE set to a run, or to "latest".
@{VARIABLES}@NAME:
  stage: test
  image: python:@PYTHON
  resource_group: evalreport
  rules:
    - if: $CI_PIPELINE_SOURCE == "schedule" || $CI_PIPELINE_SOURCE == "web"
  variables:
    CONFIG: @CONFIG
    OUT: @OUT
    REPORT: @REPORT
    # The history lives in the project's package registry. A cache could be evicted, and the baseline with it.
    HISTORY: $CI_API_V4_URL/projects/$CI_PROJECT_ID/packages/generic/evalreport-history/1.0.0/site.tar.gz
  before_script:
    - python -m pip install -r requirements.txt
  script:
    - |
      mkdir -p "./$OUT"
      code=$(curl --silent --show-error --location --retry 3 --header "JOB-TOKEN: $CI_JOB_TOKEN" \
        --output history.tar.gz --write-out '%{http_code}' "$HISTORY")
      case "$code" in
        200) tar -xzf history.tar.gz -C "./$OUT" ;;
        404) echo "There is no history yet." ;;
        *) echo "The history could not be fetched (HTTP $code)."; exit 3 ;;
      esac
    - |
      if [ -n "$BASELINE" ]; then
        python -m evalreport baseline "./$CONFIG" --out "./$OUT" --run "$BASELINE"
      fi
      touch history.tar.gz
      status=0
      python -m evalreport run "./$CONFIG" --out "./$OUT" || status=$?
      # A refused night writes no test report, and last night's must not stand in for it.
      if [ "$OUT/$REPORT/junit.xml" -nt history.tar.gz ]; then
        cp "./$OUT/$REPORT/junit.xml" evalreport-junit.xml
      fi
    - |
      if [ -f "./$OUT/index.html" ]; then
        tar -czf history.tar.gz -C "./$OUT" .
        curl --silent --show-error --fail --retry 3 --header "JOB-TOKEN: $CI_JOB_TOKEN" \
          --upload-file history.tar.gz "$HISTORY"
      fi
      exit "$status"
  artifacts:
    when: always
    expire_in: 1 week
    paths:
      - @OUT
    reports:
      junit: evalreport-junit.xml

pages:
  stage: deploy
  image: python:@PYTHON
  needs:
    - @NAME
  rules:
    - if: $CI_PIPELINE_SOURCE == "schedule" || $CI_PIPELINE_SOURCE == "web"
      when: always
  variables:
    OUT: @OUT
  script:
    - test -f "./$OUT/index.html"
    - mv "./$OUT" evalreport-site && rm -rf public && mv evalreport-site public
  artifacts:
    paths:
      - public
