
@JOB:
  stage: test
  image: python:@PYTHON
  resource_group: evalreport
  needs: []
  rules:
    - if: ($CI_PIPELINE_SOURCE == "schedule" || $CI_PIPELINE_SOURCE == "web") && $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
      when: manual
      allow_failure: true
  variables:
    OUT: @OUT
    HISTORY: @PACKAGE
  before_script:
    - python -m pip install -r requirements.txt
  script:
    - |
      @RESTORE
      python -m evalreport baseline @CONFIG --out "./$OUT" --run "${BASELINE:-latest}"
      @SAVE
