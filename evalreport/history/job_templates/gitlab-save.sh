tar -czf history.tar.gz -C "./$OUT" .
curl --silent --show-error --fail --retry 3 --header "JOB-TOKEN: $CI_JOB_TOKEN" \
  --upload-file history.tar.gz "$HISTORY"
