mkdir -p "./$OUT"
found=$(git ls-remote origin "refs/heads/$BRANCH")
if [ -n "$found" ]; then
  git fetch --depth 1 origin "refs/heads/$BRANCH"
  git archive --output "$RUNNER_TEMP/history.tar" FETCH_HEAD
  tar -xf "$RUNNER_TEMP/history.tar" -C "./$OUT"
fi
