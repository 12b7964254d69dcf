mkdir -p "./$OUT"
code=$(curl --silent --show-error --location --retry 3 --header "JOB-TOKEN: $CI_JOB_TOKEN" \
  --output history.tar.gz --write-out '%{http_code}' "$HISTORY")
case "$code" in
  200) tar -xzf history.tar.gz -C "./$OUT" ;;
  404) echo "There is no history yet." ;;
  *) echo "The history could not be fetched (HTTP $code)."; exit 3 ;;
esac
