status=0
compare() {
  local ended=0 baseline=()
  if [ -d "./$OUT/$2/runs" ]; then baseline=(--baseline "./$OUT/$2"); fi
  python -m evalreport run "$1" --out evalreport-proposed --no-notify@STRICT "${baseline[@]}" || ended=$?
  if [ -f "evalreport-proposed/$2/summary.md" ]; then
    cat "evalreport-proposed/$2/summary.md"
  else
    echo "## ❌ $2: the run ended without results. The job's log says why."
  fi >> evalreport-summary.md
  echo >> evalreport-summary.md
  status=$((ended > status ? ended : status))
}
@COMPARISONS
