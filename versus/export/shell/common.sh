number=0 not_built='' building='' work=''

say() {
  printf '%s\n' "$*" >&2
}

refuse() {
  say "$1"
  say "  $2"
  say 'Nothing was built.'
  exit 1
}

# has_checksum SHA256 FILE...: whether the files, one after another, have this checksum.
has_checksum() {
  [[ $(cat -- "${@:2}" | sha256sum) == "$1  -" ]]
}

# require SHA256 FILE [EXTERNAL_DATA...]: refuses unless these are the files that were judged.
require() {
  local fix='put it back, or judge it with versus compare, and export that run' file
  for file in "${@:2}"; do
    [[ -f $file ]] || refuse "there is no file $file, seen from $PWD" "$fix"
  done
  has_checksum "$@" || refuse "$2${3:+, or its external data,} has changed since it was judged" "$fix"
}

# nearest_folder FILE: prints the folder of a file, or the nearest one above it that exists.
nearest_folder() {
  local path
  path=$(dirname -- "$(readlink -m -- "$1")")
  while [[ ! -e $path ]]; do path=$(dirname -- "$path"); done
  printf '%s' "$path"
}

# require_place ENGINE: refuses unless an engine can be put there.
require_place() {
  local folder fix='mend that, or change the place in this script'
  folder=$(nearest_folder "$1")
  [[ ! -d $1 ]] || refuse "$1 is a folder, and an engine is to go there" "$fix"
  [[ -d $folder && -w $folder ]] || refuse "$folder is no folder that can be written, as $1 needs" "$fix"
}

# fail NAME ENGINE REASON: records that a model got no new engine.
fail() {
  say "$1: FAILED: $3"
  say "  $2 is left as it was"
  not_built+=", $1"
}

finish() {
  if [[ -n $not_built ]]; then
    say "NOT BUILT: ${not_built#, }"
    exit 1
  fi
  say "Built $count of $count."
}

stop() {
  local job
  if [[ -n $building ]]; then
    for job in $(jobs -p); do kill "$job" 2>/dev/null || true; done
    wait
    rm -rf -- "$work"
    say "$building: INTERRUPTED. No engine is half written, and the later models were not built."
  fi
}
trap stop EXIT
trap 'exit 130' INT

if [[ $# -gt 0 ]]; then
  say "$0 takes no arguments. It builds every model in it."
  exit 2
fi
