#!/usr/bin/env bash
# Tests and times Keyseat's CUDA plugins on the first GPU, in under 8 minutes.
#
# usage: run.sh [--untimed] [--plugin-path FOLDER] [RESULTS_FOLDER]
#
# --untimed runs every step on small cases, and times nothing. Exits with 1 if a step fails or runs
# out of time; a missed bar is only reported.
set -uo pipefail
bundle=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
families=(hash equal join expr decode order copy group)
results=$bundle/results untimed=() folder=() plugin_path=()
while (($#)); do
  case $1 in
    --untimed) untimed=(--untimed) ;;
    --plugin-path) folder=("${2:?needs a folder}") plugin_path=(--plugin-path "$2") && shift ;;
    -*) sed -n '4s/^# //p' "$0" >&2 && exit 2 ;;
    *) results=$1 ;;
  esac
  shift
done
mkdir -p "$results" && : >"$results/steps.txt" || exit 1

# The machine's own C and C++ libraries are the ones that its driver was tested with.
libraries=(env "LD_LIBRARY_PATH=$bundle/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}")
loader=()
if ! "${libraries[@]}" "$bundle/bin/keyseat-check" --version >/dev/null 2>&1; then
  loader=("$bundle"/lib/system/ld-linux* --library-path
    "$bundle/lib/system:$bundle/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}")
fi

note() { printf '%-26s %s\n' "$1" "$2" | tee -a "$results/steps.txt"; }

# step NAME SECONDS OUTPUT COMMAND...
step() {
  local began=$SECONDS verdict
  timeout --kill-after=2 "$2" "${@:4}" >"$results/$3" 2>"$results/$3.errors"
  case $? in
    0) verdict=passed ;;
    124 | 137) verdict="FAILED to finish" ;;
    *) verdict=FAILED ;;
  esac
  [[ -s $results/$3.errors ]] || rm "$results/$3.errors"
  note "$1" "$verdict in $((SECONDS - began)) s: $3"
  [[ $verdict == passed ]]
}

# check_all NAME SECONDS [WRAPPER...]: every plugin, and the library's drivers, side by side.
check_all() {
  local family flags=(--strict --quick)
  if (($# > 2)); then
    flags+=(--in-process)
  elif ((${#untimed[@]} == 0)); then
    flags+=(--rounds 4)
  fi
  for family in "${families[@]}"; do
    step "$1 cuda_$family" "$2" "$1-$family.txt" "${libraries[@]}" "${@:3}" "${loader[@]}" \
      "$bundle/bin/keyseat-check" "cuda_$family" "${flags[@]}" "${plugin_path[@]}" &
  done
  step "$1 tables" "$2" "$1-tables.txt" "${libraries[@]}" "${@:3}" "${loader[@]}" \
    "$bundle/bin/gpu_bench" --untimed "${folder[@]}" &
  wait
}

if ! "${libraries[@]}" "${loader[@]}" "$bundle/bin/gpu_bench" --name "${folder[@]}"; then exit 1; fi

# The benchmarks go first, while nothing else has used the card.
step "joins, groups, sort" 165 keyseat.csv "${libraries[@]}" "${loader[@]}" "$bundle/bin/gpu_bench" \
  "${untimed[@]}" "${folder[@]}"
decode_flags=(--sizes 2M --repetitions 3)
((${#untimed[@]} == 0)) || decode_flags=(--sizes 1k --once)
step decode 35 decode.txt "${libraries[@]}" "${loader[@]}" "$bundle/bin/keyseat-bench" cuda_decode \
  "${decode_flags[@]}" "${plugin_path[@]}"
: >"$results/pylibcudf.csv"
if ((${#untimed[@]} == 0)) && timeout 15 python3 -c 'import pylibcudf' 2>/dev/null; then
  step pylibcudf 55 pylibcudf.csv python3 "$bundle/time_pylibcudf.py" "$results/keyseat.csv"
else
  note pylibcudf "skipped"
fi

check_all conformance 70
if sanitizer=$(PATH=$PATH:/usr/local/cuda/bin command -v compute-sanitizer); then
  for tool in memcheck racecheck; do
    check_all $tool 65 "$sanitizer" --tool $tool --error-exitcode 1
  done
else
  note compute-sanitizer "skipped: it is not on the PATH"
fi

{
  echo
  grep -v ' passed in ' "$results/steps.txt"
  echo "$(grep -c ' passed in ' "$results/steps.txt") steps passed; their output is in $results"
  awk -f "$bundle/summary.awk" "$bundle/published.csv" "$results/keyseat.csv" "$results/pylibcudf.csv"
  ((${#untimed[@]})) || { echo && head -n 24 "$results/decode.txt"; }
} | tee "$results/summary.txt"
! grep -q FAILED "$results/steps.txt"
