check_python() {
  "$python" build.py --check ||
    refuse "$python cannot run build.py" 'mend what it says, or set PYTHON to another interpreter'
}

# build_in_python NAME ENGINE: has build.py make a build for which there are no flags.
build_in_python() {
  number=$((number + 1)) building=$1
  say "[$number/$count] $1: handing it to build.py"
  "$python" build.py -- "$1" || fail "$1" "$2" "$python build.py ended with status $?"
  building=''
}
