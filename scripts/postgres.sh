# Part of ./dev: keyseat_fdw in a throwaway server. docs/postgres.md has the details.

# Debian's package would also create and start a cluster of the system's, unless a setting says no.
install_postgres() {
  command -v apt-get >/dev/null || return 0
  if [[ ! -x /usr/lib/postgresql/15/bin/postgres ]]; then
    local as_root=() folder=/etc/postgresql-common/createcluster.d
    ((EUID == 0)) || as_root=(sudo)
    "${as_root[@]}" mkdir -p "$folder"
    echo 'create_main_cluster = false' | "${as_root[@]}" tee "$folder/keyseat.conf" >/dev/null
    (
      trap '"${as_root[@]}" rm -f "$folder/keyseat.conf"' EXIT
      apt_install postgresql-15
    )
  fi
  apt_install postgresql-server-dev-15
}

has_postgres() { grep -q '^build postgres:' build/build.ninja; }

# Adds the wrapper to build/. Without apt, that depends on finding pg_config.
set_up_postgres() {
  install_postgres
  build build.ninja
  local options=(-Dpostgres=enabled -Dpg_config=/usr/lib/postgresql/15/bin/pg_config)
  command -v apt-get >/dev/null || options=(-Dpostgres=auto)
  has_postgres || meson setup --reconfigure build "${options[@]}"
}

build_for_postgres() {
  set_up_postgres
  if ! has_postgres; then
    say "install PostgreSQL 15 to 18 with its server headers, and put its pg_config on the PATH"
    exit 1
  fi
  build postgres python
}

run_with_postgres() {
  build_for_postgres
  PYTHONPATH=build/hosts/python:hosts/examples:hosts/postgres python "$@"
}

run_postgres_demo() { run_with_postgres hosts/postgres/postgres_demo.py "$@"; }
