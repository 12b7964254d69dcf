# Add to .gitlab-ci.yml. Then, under Build > Pipeline schedules, add a schedule for "@CRON".
# requirements.txt must name evalreport, by its git URL or wheel, and whatever your models need.
# THE SITE CAN BE PUBLIC even if the project is private: check Pages under Settings > General > Visibility.
# A project has one Pages site, so keep one such definition: `evalreport schedule` takes several configs.
# To make the latest run the baseline, start the manual "accept" job of any of these pipelines.
@{VARIABLES}@NAME:
  stage: test
  image: python:@PYTHON
  resource_group: evalreport
  rules:
    - if: ($CI_PIPELINE_SOURCE == "schedule" || $CI_PIPELINE_SOURCE == "web") && $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
  variables:
    OUT: @OUT
    # The history lives in the project's package registry. A cache could be evicted, and the baseline with it.
    HISTORY: @PACKAGE
  before_script:
    - python -m pip install -r requirements.txt
  script:
    - |
      @RESTORE
    - |
      touch history.tar.gz
      status=0
      python -m evalreport run @CONFIGS --out "./$OUT"@STRICT || status=$?
      # A refused night writes no test report, and last night's must not stand in for it.
      for report in "./$OUT"/*/junit.xml; do
        if [ "$report" -nt history.tar.gz ]; then
          cp "$report" "evalreport-junit-$(basename "$(dirname "$report")").xml"
        fi
      done
    - |
      if [ -f "./$OUT/index.html" ]; then
        @SAVE
      fi
      exit "$status"
  artifacts:
    when: always
    expire_in: 1 week
    paths:
      - @OUT
    reports:
      junit: evalreport-junit-*.xml
@ACCEPT
pages:
  stage: deploy
  image: python:@PYTHON
  needs:
    - @NAME
  rules:
    - if: ($CI_PIPELINE_SOURCE == "schedule" || $CI_PIPELINE_SOURCE == "web") && $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
      when: always
  variables:
    OUT: @OUT
  script:
    - test -f "./$OUT/index.html"
    - mv "./$OUT" evalreport-site && rm -rf public && mv evalreport-site public
  artifacts:
    paths:
      - public
