# offer_cache FILE GPU SHA256: the next build starts from this timing cache, if it fits.
offer_cache() {
  uses_cache=yes why_cold=${why_cold:-"it has no timing cache for this GPU, $gpu"}
  if [[ -z $gpu ]]; then
    why_cold='nvidia-smi does not tell which model of GPU builds it'
  elif [[ $gpu != "$2" ]]; then
    return 0
  elif [[ -f $1 ]] && has_checksum "$3" "$1"; then
    cache=$1
  else
    why_cold="$1 has changed or gone"
  fi
}

# keep_cache NAME: where no cache fits, the next build uses and fills one of this machine's own.
keep_cache() {
  uses_cache=yes why_cold="${why_cold:-it has no timing cache}; later runs will have one"
  if [[ -z $cache ]]; then
    own_cache=built/$1.$release.${gpu//[^A-Za-z0-9]/-}.cache
    if [[ -s $own_cache ]]; then cache=$own_cache; fi
  fi
}

# find_gpu: finds the model of GPU that builds. Among several models, only a UUID tells which that is.
find_gpu() {
  local visible=${CUDA_VISIBLE_DEVICES:-} only=''
  if [[ $visible == GPU-* || ($visible == [0-9]* && ${CUDA_DEVICE_ORDER:-} == PCI_BUS_ID) ]]; then
    only=--id=${visible%%,*}
  fi
  gpu=$(nvidia-smi --query-gpu=name --format=csv,noheader ${only:+"$only"} 2>/dev/null | sort -u) || gpu=''
  if [[ $gpu == *$'\n'* ]]; then gpu=''; fi
}
