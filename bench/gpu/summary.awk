# A short table of gpu_bench's results. It needs no Python, which the GPU's machine may lack.
# usage: awk -f summary.awk published.csv keyseat.csv [pylibcudf.csv]
function size(n) { return n >= 1e6 ? n / 1e6 "M" : n / 1e3 "k" }
function figure(ms) { return ms == "" ? "-" : sprintf("%.3f", ms) }
function verdict(met) { return met ? "met" : "MISSED" }
function worse(a, b) { return a + 0 > b + 0 ? a : b }

function bar(right, limit,    ms) {
  ms = worse(ours["inner", "int32 scrambled", right], ours["inner", "int64 scrambled", right])
  if (ms != "")
    printf "inner, scrambled, 10M x %s: %s ms; the bar of %s ms is %s\n", size(right), figure(ms),
           limit, verdict(ms + 0 <= limit)
}

function groups(    row, types, i, t, ms, before, step) {
  row = "%-16s %10s %10s %10s %10s %10s %10s\n"
  printf "\n" row, "sum of 10M, ms", "int64", "pylibcudf", "float64", "pylibcudf", "decimal128", "pylibcudf"
  split("int64 float64 decimal128", types, " ")
  for (i = 1; i <= n_counts; i++) {
    printf "%-16s", counts[i] " keys"
    for (t = 1; t <= 3; t++) {
      ms = ours["group", types[t], counts[i]]
      before = ours["group", types[t], counts[i] - 1]
      if (before != "" && ms / before > step) step = ms / before
      printf " %10s %10s", figure(ms), figure(theirs["group", types[t], counts[i]])
    }
    print ""
  }
  if (step != "")
    printf "one more key takes at most %.2fx the time; the bar of 1.5x is %s\n", step, verdict(step <= 1.5)
}

BEGIN { FS = "," }
/^#/ { if (FILENAME == ARGV[2]) print substr($0, 3); next }
FILENAME == ARGV[1] { published[$1, $2] = $3; next }
$6 == "" || $1 == "case" { next }
FILENAME == ARGV[3] { if ($3 == 1e7) theirs[$1, $2, $4] = $6; next }
$1 == "copy" { printf "device-to-device copy: %.0f GB/s, read plus written\n", $5 / $6 / 1e6; next }
$1 == "sort" || $1 == "gather" || $1 == "partition" {
  printf "%s of %s rows of int64: %s ms\n", $1, size($3), figure($6)
  next
}
$3 == 1e7 {
  ours[$1, $2, $4] = $6
  if ($2 == "int32 dense") { names[++n] = $1; rights[n] = $4 }
  if ($1 == "group" && $2 == "int64") counts[++n_counts] = $4
}

END {
  if (n_counts > 0) groups()
  if (n == 0) { print "No join was timed."; exit }
  row = "%-16s %10s %8s %10s %10s %10s %10s %7s\n"
  printf "\n" row, "ms, no nulls", "size", "int32", "scrambled", "int64 scr.", "pylibcudf", "published", "ratio"
  for (i = 1; i <= n; i++) {
    name = names[i]; right = rights[i]; ratio = "-"
    if ((name, right) in published) {
      times = published[name, right] / ours[name, "int32 dense", right]
      ratio = sprintf("%.1fx", times)
      if (least == "" || times < least) least = times
    }
    printf row, name, "10M x " size(right), figure(ours[name, "int32 dense", right]),
           figure(ours[name, "int32 scrambled", right]), figure(ours[name, "int64 scrambled", right]),
           figure(theirs[name, "int32 dense", right]), figure(published[name, right]), ratio
  }
  print "\nThe last three columns are for dense int32 keys, as the first is."
  bar(100000, 0.5)
  bar(10000000, 1.5)
  if (least != "")
    printf "against libcudf's published figures: at least %.1fx; the bar of 2x is %s\n", least,
           verdict(least >= 2)
}
