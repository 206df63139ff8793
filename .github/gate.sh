#!/usr/bin/env bash
# The body of the GitHub Action: one run of scan or diff, rendered as annotations, a job summary, HTML and SARIF.
set -euo pipefail

results=$(mktemp -d "$RUNNER_TEMP/mojiscope-results.XXXXXX")
arguments=(scan --format jsonl -o "$results/results.jsonl")
[ -z "$BEFORE" ] || arguments[0]="diff"
threshold=${FAIL_ON:+--fail-on=$FAIL_ON}
while IFS= read -r option; do
    [ -z "$option" ] || arguments+=("$option")
done <<< "$OPTIONS"

status=0
"$MOJISCOPE" "${arguments[@]}" ${threshold:+"$threshold"} ${BASELINE:+"--baseline=$BASELINE"} \
    -- ${BEFORE:+"$BEFORE"} "$AFTER" || status=$?
printf 'status=%s\nresults=%s\n' "$status" "$results" >> "$GITHUB_OUTPUT"

# Ignore the exit status of `report`: the step exits with that of the run, which has already applied the config.
render() {
    "$MOJISCOPE" report "$results/results.jsonl" --no-config "--fail-on=${saved_threshold:-never}" --format "$@" || true
}
if [ -f "$results/results.jsonl" ]; then
    # The threshold may also come from OPTIONS or a config. The summary row has the effective one, or null.
    saved_threshold=$(sed -n '$s/.*"fail_on":"\([a-z]*\)".*/\1/p' "$results/results.jsonl")
    render github
    render markdown >> "$GITHUB_STEP_SUMMARY"
    render html -o "$results/report.html"
    render sarif -o "$results/report.sarif"
fi
exit "$status"
