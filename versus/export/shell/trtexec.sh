# check_release: refuses another release, or another patch of it. The program's banner has the version of
# the headers that it was compiled with: v8601 is 8.6.1, and v100800 is 10.8.0.
check_release() {
  local program=$trtexec fix="set TRTEXEC to the program of $product $release" help digits version
  local banner='\[TensorRT[^ ]* v([1-9][0-9]{3,5})\]'
  command -v -- "$program" >/dev/null ||
    refuse "there is no program $program" \
      "put it on the PATH, or $fix. With only the Python package, run build.py, which is beside this script"
  help=$("$trtexec" --help 2>&1) || true
  if [[ ${TRTEXEC_VERSION:-} == "$release" ]]; then
    say "NOT CHECKED: you have said that $program loads $product $release."
  elif [[ $help =~ $banner ]]; then
    digits=${BASH_REMATCH[1]}
    if [[ $digits -lt 10000 ]]; then
      version=$((digits / 1000)).$((digits / 100 % 10)).$((digits % 100))
    else
      version=$((digits / 10000)).$((digits / 100 % 100)).$((digits % 100))
    fi
    [[ $version == "$release" ]] ||
      refuse "$program is of $version, and these builds were judged on $product $release" \
        "$fix. If this one loads that library all the same, set TRTEXEC_VERSION=$release"
  elif [[ $has_banner == yes ]]; then
    refuse "$program names no version of $product. It says: ${help%%$'\n'*}" "$fix"
  else
    say "NOT CHECKED: $program names no version. These builds were judged on $product $release."
  fi
}

# build NAME ENGINE FLAG...: builds in a hidden folder on the engine's disk, and then renames the result.
build() {
  local name=$1 engine=$2 new timings status=0
  shift 2
  number=$((number + 1)) building=$name
  if [[ -n $cache ]]; then
    say "[$number/$count] $name: building from the timing cache $cache"
  else
    say "[$number/$count] $name: building cold, since ${why_cold:-it has no timing cache}"
  fi
  work=$(mktemp -d -- "$(nearest_folder "$engine")/.building.XXXXXX")
  new=$work/${engine##*/} timings=$work/timings.$number
  # TensorRT adds to the cache that it is given, so it gets a copy.
  if [[ -n $cache ]]; then cat -- "$cache" >"$timings"; fi
  "$trtexec" "$@" ${uses_cache:+"--timingCacheFile=$timings"} "--saveEngine=$new" || status=$?
  if [[ $status -ne 0 ]]; then
    fail "$name" "$engine" "the build ended with status $status"
  elif [[ ! -s $new ]]; then
    fail "$name" "$engine" 'the build wrote no engine'
  elif ! replace "$engine" "$new"; then
    fail "$name" "$engine" 'the new engine could not be put in its place'
  else
    say "$name: wrote $engine"
    if [[ -n $own_cache && -s $timings ]]; then
      replace "$own_cache" "$timings" || say "$name: its timing cache could not be kept"
    fi
  fi
  rm -rf -- "$work"
  building='' work='' uses_cache='' cache='' own_cache='' why_cold=''
}

# replace OLD NEW: puts a file in the place of another, or of what that links to, with its permissions.
replace() {
  local place
  place=$(readlink -m -- "$1")
  if [[ -f $place ]]; then chmod --reference="$place" -- "$2" || return 1; fi
  mkdir -p -- "${place%/*}/" && mv -fT -- "$2" "$place"
}

uses_cache='' cache='' own_cache='' why_cold=''
