# ./dev harden postgres [16] [17] [18] [asan]
# The PostgreSQL tests on conda-forge's servers, and with keyseat_fdw under AddressSanitizer and
# UBSan. Each run builds only the wrapper, and takes the library and its plugins from build/.

(($#)) || set -- 16 17 18 asan
for run in "$@"; do
  [[ $run == @(16|17|18|asan) ]] || misuse "harden postgres takes 16, 17, 18 and asan"
done
if ! command -v micromamba >/dev/null; then
  say "this job needs micromamba on the PATH, to fetch PostgreSQL from conda-forge"
  exit 1
fi
build_for_postgres

# Root's server runs as nobody, who may not be able to read the clone.
umask 022
scratch=$(mktemp -d /tmp/keyseat-servers-XXXXXX)
trap 'rm -rf "$scratch"' EXIT
chmod 755 "$scratch"

failed=()
for run in "$@"; do
  version=$run options=()
  # Debian's server hangs if the sanitizer is preloaded, as its p11-kit starts before the sanitizer.
  [[ $run != asan ]] || version=18 options=(-Db_sanitize=address,undefined -Ddebug=true)
  pg_config=$scratch/$version/bin/pg_config
  [[ -x $pg_config ]] || micromamba create --yes --quiet --prefix "$scratch/$version" \
    --override-channels --channel conda-forge "postgresql=$version"
  say "run $run: $("$pg_config" --version)"
  wrapper=$scratch/build-$run
  meson setup "$wrapper" --werror -Dpostgres_only=true -Dpg_config="$pg_config" \
    -Dpkg_config_path="$PWD/build/meson-uninstalled" "${options[@]}" &&
    ninja -C "$wrapper" &&
    KEYSEAT_POSTGRES_BUILD=$wrapper pytest_on build tests/python/test_postgres*.py ||
    failed+=("$run")
done
((${#failed[@]} == 0)) || { say "these runs failed: ${failed[*]}"; exit 1; }
